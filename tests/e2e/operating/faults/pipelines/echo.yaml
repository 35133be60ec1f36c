description: Asks a model, then repeats what the user said, so that the replies show what was heard and in which order.
triggers:
  - type: message
entry_point: think
nodes:
  - name: think
    type: prompt
    instructions: Think it over.
    input: [input]
    reply: false
    timeout: 3s
    retry: { attempts: 50, backoff: 100ms }
    transition: answer
  - { name: answer, type: terminal, text: "heard {{ input }}" }
