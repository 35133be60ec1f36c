entry_point: Score
nodes:
  - id: Score
    type: code # refused: Python code
    code: { type: fixed, value: "len(elitea_state['input'])" }
    output: [score]
    transition: Each
  - id: Each
    type: loop # refused: legacy loop
    tool: summarise
    transition: Split
  - id: Split # refused: no filter `split_by_words`
    type: state_modifier
    template: "{{ input | split_by_words(10) }} {{ score }}"
    output: [parts]
    transition: END
