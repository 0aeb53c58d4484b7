#!/usr/bin/env bash
# One scheduled run on a cluster, from the folder that `scripts/package DIR --offline` wrote, with bfr in its venv/.
# Usage: nightly.sh MASTER RUN_FILE [spark-submit's options]
set -euo pipefail
package=$(cd "$(dirname "$0")/.." && pwd)
jars=("$package"/jars/*.jar)
PATH=$package/venv/bin:$PATH
submit=(
  spark-submit --master "$1" --jars "$(IFS=,; echo "${jars[*]}")"
  --archives "$package/executors.tar#bfr-env" --conf spark.executorEnv.PYTHONPATH=bfr-env
  --conf spark.python.daemon.module=bfr_spark.daemon --conf spark.pyspark.driver.python="$package/venv/bin/python"
)
if [ "$1" = yarn ]; then
  # YARN kills a container that outgrows its request, and Spark asks for too little beside the heap for Python.
  submit+=(--conf spark.executor.memoryOverhead=1g --conf spark.driver.memoryOverhead=4g)
fi
if ! [[ $1 = yarn && " ${*:3} " =~ (--deploy-mode[\ =]|spark\.submit\.deployMode=)cluster\  ]]; then
  exec "${submit[@]}" "${@:3}" "$package/jobs/run.py" "$2"
fi

# The driver runs in a container. It is told where the store is, but no secret. Retries are the scheduler's.
submit+=(--files "$2#run.toml" --conf spark.yarn.maxAppAttempts=1)
for name in AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 AWS_REGION AWS_DEFAULT_REGION; do
  if [ -n "${!name:-}" ]; then submit+=(--conf "spark.yarn.appMasterEnv.$name=${!name}"); fi
done
log=$(mktemp)
trap 'rm -f "$log"' EXIT
if ! "${submit[@]}" "${@:3}" "$package/jobs/run.py" run.toml 2>&1 | tee "$log"; then
  # spark-submit ends with 1 whatever the driver's status was, which only YARN's diagnostics tell.
  grep -qw 'User application exited with status 2' "$log" && exit 2
  exit 1
fi
