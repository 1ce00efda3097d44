import ssl

from dagster_celery.make_app import make_app

from pipelines.cluster.broker import BROKER_VARIABLE, app_options


def test_redis_over_tls_checks_the_certificate(monkeypatch):
    monkeypatch.setenv(BROKER_VARIABLE, "rediss://127.0.0.1:1/0")  # nothing connects
    app = make_app(app_options())
    assert app.backend.connparams["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    assert app.connection().ssl == {"ssl_cert_reqs": "required"}
    monkeypatch.setenv(BROKER_VARIABLE, "redis://127.0.0.1:1/0")
    assert not make_app(app_options()).connection().ssl
