# A webhook, and an agent that looks an order up before it answers.
# Needs two connections: `openai` (a model provider) and `shop` (http).
format: 1
name: order-help
nodes:
  hook:
    type: webhook
    path: orders
    auth: none
    respond: result
    next: helper
  helper:
    type: agent
    instructions: You answer order questions for {event.body.shop}.
    uses: {model: mini, tools: [lookup]}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  lookup:
    type: tool
    description: Look up an order by its id.
    effect: read
    parameters:
      type: object
      properties: {id: {type: string}}
      required: [id]
    block: {type: http, connection: shop, method: GET, url: "/orders/{args.id}"}
