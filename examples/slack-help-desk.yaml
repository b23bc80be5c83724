# An IT help desk in Slack, which looks up tickets and gives access to applications once a colleague
# approves. It acts for whoever is writing, whatever they tell the model.
#
# Needs three connections: `openai` (a model provider), `slack` (see docs/guides/slack.md) and
# `helpdesk` (http).
format: 1
name: slack-help-desk
nodes:
  slack:
    type: slack_trigger
    connection: slack
    path: slack-help-desk
    next: helper
  helper:
    type: agent
    instructions: >-
      You are the IT help desk. You are talking to {event.user.name} in Slack, so be brief. Look a
      ticket up before you say where it stands. To give access, you need the application and a reason.
    uses: {model: mini, tools: [find_ticket, grant_access]}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  find_ticket:
    type: tool
    description: Look up a ticket by its number.
    effect: read
    parameters:
      type: object
      properties: {number: {type: integer}}
      required: [number]
    block: {type: http, connection: helpdesk, method: GET, url: "/tickets/{args.number}"}
  grant_access:
    type: tool
    description: Give the person who is writing access to an application.
    effect: write
    expires: 2d
    parameters:
      type: object
      properties:
        application: {type: string, enum: [crm, payroll, wiki]}
        reason: {type: string, maxLength: 300}
      required: [application, reason]
      additionalProperties: false
    block:
      type: http
      connection: helpdesk
      method: POST
      url: /access
      body:
        slack_user: "{event.user.id}"
        application: "{args.application}"
        reason: "{args.reason}"
