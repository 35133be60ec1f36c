state:
  category: string
inputs:
  amount: { type: number, default: 0, min: 0 }
entry_point: classify
nodes:
  - name: classify
    type: script
    script:
      updates:
        category: "lower(input) contains 'refund' ? 'refund' : 'question'"
    transition: route
  - name: route
    type: router
    routes:
      - { when: "category == 'refund' && amount > 100", to: approval }
    default: answer
  - name: approval
    type: hitl
    assignee: managers
    title: "Refund of {{ amount }}"
    instructions: "The customer wrote: {{ input }}"
    transition: answer
  - name: answer
    type: send
    text: "Handled {{ category }} for {{ amount }}"
    transition: END
