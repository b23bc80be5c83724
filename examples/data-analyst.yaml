# Analyses an uploaded table in the sandbox, and answers with a chart. Needs the connection `openai`.
# Try it with `sabar chat data-analyst --attach sales.csv`, then ask for the sales by region.
format: 1
name: data-analyst
nodes:
  chat:
    type: chat_trigger
    next: analyst
  analyst:
    type: agent
    instructions: >
      You analyse the user's files. Look at a file's first lines before you load it. Work out every
      figure with Python, and save a chart as a PNG whenever one would help.
    uses: {model: mini, tools: [python, shell]}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  python:
    type: code_interpreter
    timeout: 2m
  shell:
    type: shell
