# A help desk posts each ticket as a signed webhook: {"text": "…"}. No model sees the customer's
# personal data, yet the refund, once a person approves it, goes to their real address.
#
#   sabar connections add openai --provider openai --secret -
#   sabar connections add helpdesk --provider signing --secret -
#   sabar connections add shop --provider http --base-url https://shop.example --secret -
#   sabar apply examples/refunds.yaml
#   sabar approvals
format: 1
name: refunds
nodes:
  ticket:
    type: webhook
    path: refunds
    auth: signature
    scheme: standard
    connection: helpdesk
    next: hide
  hide:
    type: guardrails
    mode: mask
    input: "{event.body.text}"
    checks: {pii: true, secrets: true}
    next: sort
  sort:
    type: classify
    categories:
      refund: The customer asks for money back.
      other: Anything else.
    uses: {model: mini}
    next: {refund: clerk, other: pass-on}
  clerk:
    type: agent
    instructions: >-
      You handle refunds. Refund the order that the customer names, then say in one sentence what
      was done. Tokens such as <EMAIL_1> stand for real values: use them as they are.
    uses: {model: mini, tools: [refund]}
  pass-on:
    type: transform
    value: {queue: general}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
    reasoning: low
  refund:
    type: tool
    description: Refund an order, and send the receipt to the customer.
    effect: write
    unmask: [email]
    rights: {when: "{args.amount} <= 500"}
    parameters:
      type: object
      properties:
        order: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
        email: {type: string, format: email}
      required: [order, amount, email]
    block: {type: http, connection: shop, method: POST, url: /refunds, body: "{args}"}
