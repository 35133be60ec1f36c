description: Answers a question about Baton by quoting its manual, without a model.
triggers:
  - type: message
    when: "input matches '[?？]' && !(input matches '(?i)refund')"
state:
  passages: { type: list }
entry_point: look_up
nodes:
  - { name: look_up, type: search, knowledge: [manual], limit: 1, output: passages, transition: quote }
  - name: quote
    type: terminal
    text: |
      {% if passages %}From the manual, “{{ passages[0].title }}”:

      {{ passages[0].text | markdown }}{% else %}The manual has none of those words.{% endif %}
