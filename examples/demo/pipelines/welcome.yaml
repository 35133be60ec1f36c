description: Answers whatever is not about a refund, without a model.
triggers:
  - type: message
entry_point: welcome
nodes:
  - name: welcome
    type: terminal
    text: |
      Hello! I handle refunds. Try **Refund 40**, which goes through at once, or **Refund 300**, which needs a manager.
      Send /ticket to open a private ticket with a person.
