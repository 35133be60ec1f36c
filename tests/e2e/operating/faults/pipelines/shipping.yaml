description: JavaScript, a timer, and a call that may be repeated.
state:
  order: integer
entry_point: label
nodes:
  - { name: label, type: code, timeout: 60s, code: { code: "bb.label = `parcel ${bb.order}`;" }, transition: pack }
  - { name: pack, type: wait, timeout: 1s, transition: dispatch }
  - name: dispatch
    type: http
    http: { method: PUT, url: "{{ secrets.SHOP }}/dispatch/{{ order }}", json: { label: label } }
    idempotent: true
    timeout: 3s
    retry: { attempts: 50, backoff: 100ms }
    transition: END
