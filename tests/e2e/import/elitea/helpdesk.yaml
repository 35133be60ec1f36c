state:
  input: str
  messages: list
  turns: int
  scratch: { type: str, value: unclean }
  topic: str
  is_urgent: bool
entry_point: Count
interrupt_after: [Clarify]
nodes:
  - id: Count
    type: state_modifier
    template: "{{ turns + 1 }}"
    output: [turns]
    variables_to_clean: [scratch]
    transition: Sort
  - id: Sort
    type: decision
    description: "This is turn {turns}."
    input: [input]
    nodes: [Clarify, Ask expert]
    default_output: Name?
  - id: Name?
    type: printer
    input_mapping:
      printer: { type: fixed, value: What is your name? }
    final_message: Just the first.
    transition: Greet
  - id: Greet
    type: state_modifier
    template: "Hello {{ input }}, turn {{ turns }}"
    output: [scratch]
  - id: Clarify
    type: llm
    prompt: { type: string, value: Ask what they need. }
    condition:
      condition_input: [input]
      condition_definition: |
        {% if 'done' in input|lower %}
          Sum up
        {% else %}
          Clarify
        {% endif %}
  - id: Sum up
    type: llm
    structured_output: true
    output: [topic, is_urgent]
    input_mapping:
      system: { type: fixed, value: Sum up. }
      task: { type: variable, value: input }
      chat_history: { type: variable, value: messages }
    transition: end
  - id: Ask expert
    type: agent
    tool: Expert
    input_mapping:
      task: { type: fstring, value: "Explain {input}" }
    transition: END
  - id: end
    type: end
