description: Lets a newcomer in once they accept the rules. Discord's get a role, and Telegram's request is approved.
triggers:
  # On Discord, let everybody see only this channel, and let the role 3005 see the rest.
  - { type: member_joined, chats: ["discord:4005"] }
  # On Telegram, switch on "Approve new members" for the group.
  - { type: join_request, chats: ["telegram:-1007007"] }
entry_point: rules
nodes:
  - name: rules
    type: ask
    text: "Welcome, {{ context_info.user_name }}! Be kind, and post no adverts. Do you accept these rules?"
    options: [Accept, Decline]
    timeout: 1d
    transitions: { Accept: admit, Decline: turn_away, timeout: turn_away }

  - name: admit
    type: router
    routes:
      - { when: "context_info.trigger == 'join_request'", to: approve }
    default: give_role

  - name: give_role
    type: action
    action: add_role
    user: "{{ context_info.user_id }}"
    role: "3005"
    reason: Accepted the rules
    transitions: { done: admitted, error: by_hand, timeout: by_hand }

  - name: approve
    type: action
    action: approve_join
    user: "{{ context_info.user_id }}"
    transitions: { done: END, error: by_hand, timeout: by_hand }

  - { name: admitted, type: terminal, text: You can see every channel now. }

  # Somebody who stays on Discord without the role can do no harm, and can ask a moderator.
  - name: turn_away
    type: router
    routes:
      - { when: "context_info.trigger == 'join_request'", to: decline }
    default: END

  - name: decline
    type: action
    action: decline_join
    user: "{{ context_info.user_id }}"
    transitions: { done: END, error: END }

  - name: by_hand
    type: hitl
    assignee: moderators
    title: "Let {{ context_info.user_name }} ({{ context_info.user_id }}) in"
    instructions: "They have accepted the rules, and the bot could not do it: {{ last_error.message }}"
    notice: A moderator will let you in.
    transitions: { done: END, try_again: admit }
