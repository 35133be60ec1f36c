triggers:
  - type: message
entry_point: answer
nodes:
  - name: answer
    type: send
    text: "{{ input | reverse }}"
    transition: END
