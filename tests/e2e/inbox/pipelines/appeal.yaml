description: A banned member asks to come back.
triggers:
  - type: message
    when: "lower(input) contains 'appeal'"
entry_point: review
nodes:
  - name: review
    type: hitl
    assignee: mods
    title: Ban appeal
    instructions: "{{ input }}"
    escalate: { after: 1s, to: leads }
    transition: END
