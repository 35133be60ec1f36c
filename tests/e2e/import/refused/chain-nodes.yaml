metadata: { name: tangled, version: 1 }
states:
  - name: start
    type: initial
    to_nodes: [think, shout] # refused: no clear join
  - name: think
    type: prompt
    agent: nobody # refused: not declared under `agents`
    to: nowhere # refused: no node `nowhere`
  - name: shout # refused: cannot read the environment
    type: telegram_output
    telegram_output:
      chat_id: {{ env.HOME }}
      message_text: Hello
    to: call
  - name: call
    type: subprocess
    subprocess:
      process_ref: absent # refused: not beside this file
