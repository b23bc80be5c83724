# A shop's assistant on WhatsApp. Customers write or send voice notes, and confirm each order
# with a button. The shop is told their number, which the model cannot change.
#
#   sabar connections add openai --provider openai --secret -
#   sabar connections add shop --provider http --base-url https://shop.example --secret -
#   sabar connections add whatsapp --provider whatsapp --phone-number-id 106540352242922 \
#     --secret - --app-secret - --verify-token -
#   sabar apply examples/whatsapp-shop.yaml
format: 1
name: whatsapp-shop
nodes:
  whatsapp:
    type: whatsapp_trigger
    connection: whatsapp
    path: shop/whatsapp
    rate_limit: {per_caller: 20, window: 1m}
    transcribe:
      connection: openai
      model: gpt-transcribe
      hint: A customer of a drum shop. Sabar, djembe, tama.
    next: assistant
  assistant:
    type: agent
    instructions: >-
      You are the assistant of a drum shop. Answer briefly, in the customer's language. Look a
      product up before you give its price or order it.
    uses: {model: mini, tools: [search, order]}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  search:
    type: tool
    description: Find products, with their ids, prices and stock.
    effect: read
    parameters:
      type: object
      properties: {words: {type: string}}
      required: [words]
    block: {type: http, connection: shop, url: /products, query: {q: "{args.words}"}}
  order:
    type: tool
    description: Place an order.
    effect: write
    approvers: {visitor: true}
    parameters:
      type: object
      properties:
        product: {type: string}
        quantity: {type: integer, minimum: 1, maximum: 10}
      required: [product, quantity]
    block:
      type: http
      connection: shop
      method: POST
      url: /orders
      body: {product: "{args.product}", quantity: "{args.quantity}", customer: "{event.user.id}"}
