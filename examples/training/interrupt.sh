#!/bin/sh
# Kills the job once it has saved a checkpoint, and resumes it from there.
set -eu
job=$(dirname "$0")/train.py
rm -f checkpoint.json
python3 "$job" &
while [ ! -e checkpoint.json ]; do
    kill -0 $!
    sleep 0.05
done
kill -KILL $!
wait $! 2>/dev/null || true
rackproof-agent mark interrupted
python3 "$job" --resume
