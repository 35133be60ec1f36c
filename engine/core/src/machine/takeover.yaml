name: live-chat
description: A member of staff holds the conversation until they hand it back.
state:
  role: string
entry_point: takeover
nodes:
  - name: takeover
    type: hitl
    takeover: true
    assignee: "{{ role }}"
    title: "Live chat with {{ context_info.user_name }}"
    transition: END
