description: Follows each ban. Its member can appeal once, to moderators who had no part in it.
triggers:
  # Two reports may both end in a ban, and there is one appeal against them.
  - { type: event, name: member.banned, key: "{{ member }}" }
inputs:
  member: string
  member_name: string
  chat: string
  reason: string
  moderators: list
entry_point: open_for_appeal
nodes:
  - name: open_for_appeal
    type: wait
    event: appeal.lodged
    match: { member: member }
    timeout: 14d
    transitions: { done: review, timeout: END }

  - name: review
    type: hitl
    assignee: [moderators, senior-moderators]
    exclude: "[member, map(context_info.requests, #.fields.moderators)]"
    title: "{{ member_name }} appeals against a ban"
    instructions: "They were banned for this: {{ reason }}\n\nThey say: {{ result.plea }}"
    transitions: { lift: unban, uphold: upheld }

  - name: unban
    type: action
    action: unban
    user: "{{ member }}"
    chat: "{{ chat }}"
    reason: The appeal was granted.
    transition: lifted

  - { name: lifted, type: send, to: "@{{ member }}", text: "Your ban is lifted, and you can join again.", transition: END }
  - { name: upheld, type: send, to: "@{{ member }}", text: The moderators have upheld your ban., transition: END }
