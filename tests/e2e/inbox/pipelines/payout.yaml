description: Fails until it has an account, and then waits for the bank.
state:
  account: string
  paid: { type: boolean, default: false }
entry_point: look_up
nodes:
  - name: look_up
    type: code
    code:
      language: javascript
      code: if (!bb.account) throw new Error('the customer has no bank account on file');
    transition: await_bank

  - name: await_bank
    type: wait
    condition: paid
    event: bank.paid
    match: { account: account }
    transition: END
