metadata: { name: ledger, version: v1 }
blackboard:
  schema:
    sum: { type: number, required: true }
states:
  - name: write
    type: initial
    script:
      updates:
        is_lucky: "sum != 13"
        entry: "'entry for ' + string(sum)"
      trigger: "is_lucky ? 'written' : 'unlucky'"
    transitions:
      - { trigger: written, to: done }
  - { name: done, type: terminal }
