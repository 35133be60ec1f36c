description: Answers whatever is not about a refund, with the default provider's model.
triggers:
  - type: message
entry_point: answer
nodes:
  - name: answer
    type: prompt
    instructions: >
      You answer a shop's customers, briefly. You cannot make refunds yourself: a customer who wants one should send
      the word "refund" and the amount. A customer who wants a person should send /human.
    input: [messages]
    transition: END
