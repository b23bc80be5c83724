# Each weekday morning: sums up every new review, then posts one digest.
# Each digest starts where the last good one ended, so a failed morning loses no review.
# Needs two connections: `openai` and `shop` (http).
format: 1
name: review-digest
nodes:
  morning:
    type: schedule
    cron: 0 8 * * mon-fri
    timezone: Africa/Dakar
    overlap: queue
    next: fetch
  fetch:
    type: http
    connection: shop
    url: /reviews
    query: {since: "{event.last_success_at}", until: "{event.scheduled_at}"}
    retry: 3
    next: each
  each:
    type: split
    items: "{outputs.fetch.parsed.reviews}"
    concurrency: 5
    failed_items: fail
    next: summarise
  summarise:
    type: agent
    instructions: Sum up this customer review in one line.
    uses: {model: mini}
    next: lines
  lines:
    type: collect
    next: any
  any:
    type: if
    condition: size({input}) > 0
    next: {then: write}
  write:
    type: agent
    instructions: Turn these summaries into a short digest for the team. Put problems first.
    uses: {model: mini}
    next: post
  post:
    type: http
    connection: shop
    method: POST
    url: /digests
    body: {at: "{event.scheduled_at}", text: "{outputs.write.raw}"}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
