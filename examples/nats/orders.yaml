# Confirms each order, whether it is found in a stream or pushed by a relay.
# Needs this folder's package (pip install ./examples/nats), a `nats` connection named
# `broker`, and a JetStream stream named ORDERS.
format: 1
name: orders
nodes:
  stream:
    type: nats_stream
    connection: broker
    stream: ORDERS
    subject: orders.new
    every: 5s
    next: confirm
  relay:
    type: nats_push
    connection: broker
    path: orders
    next: confirm
  confirm:
    type: nats_publish
    connection: broker
    subject: orders.confirmed
    message: "Order {input.number} is confirmed"
