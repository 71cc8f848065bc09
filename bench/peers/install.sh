#!/usr/bin/env bash
# Installs DBOS, LangGraph, Restate and Temporal into $PEERS_HOME.
# Needs python3, npm and micromamba. Restate's SDK needs Node.js 22 or newer.
set -euo pipefail

: "${PEERS_HOME:?set PEERS_HOME to the folder to install into}"
mkdir -p "$PEERS_HOME"

python3 -m venv "$PEERS_HOME/venv"
"$PEERS_HOME/venv/bin/pip" install --quiet --disable-pip-version-check \
    dbos langgraph langgraph-checkpoint-sqlite temporalio matplotlib

# The only install script among these packages reports usage, so none is run.
SCARF_ANALYTICS=false npm install --prefix "$PEERS_HOME/restate" \
    --ignore-scripts --no-audit --no-fund --no-update-notifier \
    @restatedev/restate-server @restatedev/restate-sdk

if [[ ! -d "$PEERS_HOME/conda" ]]; then
    micromamba create --quiet --yes --prefix "$PEERS_HOME/conda" \
        --channel conda-forge temporalio-cli "nodejs>=22"
fi
