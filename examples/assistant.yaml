# A chat assistant that remembers its last ten turns, tool calls included.
# Needs two connections: `openai` and `shop` (http). Talk to it with `sabar chat assistant`.
format: 1
name: assistant
nodes:
  chat:
    type: chat_trigger
    next: helper
  helper:
    type: agent
    instructions: You help customers with their orders. Look an order up before you speak of it.
    allow_images: true
    uses: {model: mini, memory: recent, tools: [lookup]}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  recent:
    type: memory
    window: 10
  lookup:
    type: tool
    description: Look up an order by its id.
    effect: read
    parameters:
      type: object
      properties: {id: {type: string}}
      required: [id]
    block: {type: http, connection: shop, url: "/orders/{args.id}"}
