"""A nightly run under Airflow 3: the line that cron would run. A retry goes on from the last stage that was done."""

from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.common.compat.sdk import AirflowException, AirflowFailException
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

BAD_INPUT = 2


class BfrOperator(BashOperator):
    def execute(self, context):
        try:
            return super().execute(context)
        except AirflowException as error:
            process = self.subprocess_hook.sub_process
            if process and process.returncode == BAD_INPUT:
                raise AirflowFailException("A fault in the input or the set-up, which no retry mends.") from error
            raise


with DAG("bfr", schedule="30 2 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False, max_active_runs=1):
    BfrOperator(
        task_id="type_buildings",
        bash_command=". /opt/bfr/env && /opt/bfr/jobs/nightly.sh {{ var.value.spark_master }} /opt/bfr/city.toml",
        # As bare as cron's, so that Airflow's own Python and credentials stay out of the run.
        env={"PATH": "/usr/bin:/bin", "HOME": str(Path.home())},
        retries=2,
    )
