description: Answers from the documents, and hands the conversation to a person when they do not cover it.
triggers:
  - type: message
    debounce: 2s
state:
  summary: { type: string, description: "What the customer needs, in one line, for staff." }
agents:
  helper:
    temperature: 0.2
    system: You answer the customers of Kettle & Co, briefly and in their language.
entry_point: screen
nodes:
  - name: screen
    type: guardrail
    text: "{{ input }}"
    checks:
      - deny: '(?i)\b(lawyers?|charge ?backs?|fire|smok(e|ed|ing)|burn(s|ed|t|ing)?|scald(ed|ing)?|electric shock)\b'
    transitions: { pass: answer, fail: urgent_handoff }

  - name: answer
    type: prompt
    agent: helper
    instructions: |
      Choose `handoff` if the customer asks for a person, if it is about one particular order, or if it is about safety
      or the law. Tell them so, which needs no document. Otherwise choose `answered`.
    knowledge: [docs]
    input: [messages]
    output: [summary]
    reply: true
    feedback: true
    timeout: 30s
    # With the model down, customers still reach somebody.
    transitions: { answered: END, handoff: handoff, unknown: handoff, error: plain_handoff, timeout: plain_handoff }

  - name: plain_handoff
    type: transform
    template: "{{ input | truncate(80) }}"
    output: summary
    transition: handoff

  - name: handoff
    type: hitl
    takeover: true
    assignee: support
    title: "{{ summary }}"
    escalate: { after: 4h, to: support-leads }
    transition: END

  - name: urgent_handoff
    type: hitl
    takeover: true
    assignee: [support, support-leads]
    title: "Safety or legal: {{ input | truncate(80) }}"
    priority: urgent
    remind: 30m
    transition: END
