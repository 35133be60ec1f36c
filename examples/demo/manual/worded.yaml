description: Answers a question about Baton from its manual, in the model's words.
triggers:
  - type: message
    when: "input matches '[?？]' && !(input matches '(?i)refund')"
entry_point: answer
nodes:
  - name: answer
    type: prompt
    instructions: You answer questions about Baton, a chat bot with an inbox. Be brief.
    knowledge: [manual]
    input: [messages]
    feedback: true
    transition: END
