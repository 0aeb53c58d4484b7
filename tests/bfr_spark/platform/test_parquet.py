import pytest

from bfr_core.errors import InputError
from bfr_core.store.s3 import S3
from bfr_core.store.storage import Location
from bfr_core.store.stores import Azure, Disk, Gcs, Hdfs
from bfr_spark.platform.failures import explained
from bfr_spark.platform.object_store import credential_providers, store_options
from bfr_spark.platform.parquet import saved, write
from bfr_spark.platform.session import fit_partitions

PROVIDERS = "fs.s3a.aws.credentials.provider"


def test_a_folder_may_have_any_name(spark, tmp_path):
    folder = Location.of(str(tmp_path / "a [1] {b,c} *? 100% #住 12:30"))
    assert saved(spark.range(3), folder / "table").count() == 3


@pytest.mark.parametrize(
    ("location", "parts"),
    [
        (Location(Disk(), "C:/My runs/a"), ("file", None, "/C:/My runs/a")),
        (Location(Disk(), "/runs/50%"), ("file", None, "/runs/50%")),
        (Location(S3(None, "eu-west-1", True), "city/a b"), ("s3a", "city", "/a b")),
        (Location(Gcs(), "city/a"), ("gs", "city", "/a")),
        (Location(Hdfs("node:8020"), "/a"), ("hdfs", "node:8020", "/a")),
        (Location(Hdfs(""), "/a"), ("hdfs", None, "/a")),
        (Location(Azure("us.dfs.core.windows.net"), "city/a"), ("abfss", "city@us.dfs.core.windows.net", "/a")),
    ],
)
def test_hadoop_reads_an_address_as_it_is_meant(spark, location, parts):
    uri = spark._jvm.org.apache.hadoop.fs.Path(location.hadoop_address).toUri()
    assert (uri.getScheme(), uri.getAuthority(), uri.getPath()) == parts


@pytest.mark.parametrize("store", [Gcs(), Azure("us.dfs.core.invalid")])
def test_a_spark_without_the_stores_connector_says_so(spark, store):
    with pytest.raises(InputError, match="Add its connector"), explained(spark):
        write(spark.range(1), Location(store, "city/a"))


def test_a_clusters_own_credential_provider_is_kept(spark):
    store, hadoop = S3(None, "eu-west-1", True), spark._jsc.hadoopConfiguration()
    assert "amazon" in store_options(spark, store)[PROVIDERS]
    usual = hadoop.getRaw(PROVIDERS)
    hadoop.set(PROVIDERS, "the.platforms.Own", "core-site.xml")
    try:
        assert PROVIDERS not in store_options(spark, store)
    finally:
        hadoop.unset(PROVIDERS)
        hadoop.set(PROVIDERS, usual, "core-default.xml")


def test_each_hadoop_gets_its_own_sdks_chain():
    assert credential_providers("3.3.4", public=False).endswith(
        ",com.amazonaws.auth.DefaultAWSCredentialsProviderChain"
    )
    assert ",software.amazon." in credential_providers("3.10.0", public=False)


def test_partitions_that_the_user_set_are_kept(spark):
    fit_partitions(spark, 10**9)
    assert spark.conf.get("spark.sql.shuffle.partitions") == "3"
