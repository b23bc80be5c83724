#!/bin/sh
# Writes an installation's secrets to a new file, .env by default, for Compose or a Kubernetes Secret.
set -euC
umask 077
file=${1:-.env}
if [ -e "$file" ]; then
  echo "$file exists, and may hold the only key to your stored secrets. It is left as it is." >&2
  exit 1
fi

# With a letter first, as NATS reads a leading digit as the start of a number.
password() { echo "p$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; }

{
  echo "SABAR_ENCRYPTION_KEYS=$(head -c 32 /dev/urandom | base64)"
  echo "SABAR_ADMIN_KEY=sabar_$(password)"
  echo "MONGO_PASSWORD=$(password)"
  for user in API TRIGGER ORCHESTRATOR MODEL_GATEWAY TOOL_NETWORK TOOL_SANDBOX GUARDRAIL APPROVAL; do
    echo "NATS_PASSWORD_$user=$(password)"
  done
} >"$file"
echo "Wrote $file. Keep a copy: backups need its SABAR_ENCRYPTION_KEYS."
