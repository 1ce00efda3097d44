import pytest


@pytest.mark.slow
def test_the_daemon_keeps_a_project_current(workspace, starter, serve):
    rows = starter("english")
    workspace.add("en", rows[:240], "--kind", "linear")
    workspace.add("es", starter("spanish"), "--kind", "linear", language="es")
    workspace.set("retrain", poll_seconds=1, labelled_rows=100, schedule="0 0 29 2 *")
    workspace.build()
    (workspace.root / "assets").mkdir()
    (workspace.root / "assets" / "__init__.py").write_text("raise ImportError('the user has one')")

    with serve([*workspace.command, "ui"], workspace.root) as server:
        workspace.drop("en", "new.csv", rows[240:])
        wanted = [("score", "SUCCESS"), ("retrain", "SUCCESS")]
        server.until(lambda: server.runs() == wanted)

        def skip_reason():
            query = """{sensorOrError(sensorSelector: {sensorName: "inbox", repositoryName:
                "__repository__", repositoryLocationName: "snasa"}) {...on Sensor {sensorState
                {ticks(limit: 1) {skipReason}}}}}"""
            return server.query(query)["sensorOrError"]["sensorState"]["ticks"][0]["skipReason"]

        server.until(lambda: skip_reason() == "Nothing has changed")
        assert server.runs() == wanted
        assert workspace.facts("models/en/predictions")["posts"] == 360
        assert workspace.versions("en").versions[1].decision.startswith("promoted")
        nodes = server.query("{assetNodes{assetKey{path} assetMaterializations{runId}}}")
        touched = {
            "/".join(n["assetKey"]["path"])
            for n in nodes["assetNodes"]
            if n["assetMaterializations"]
        }
        assert {"en/promoted", "en/predictions", "reports/report_en"} < touched
        assert [key for key in touched if key.startswith("es/") or key.endswith("_es")] == []

        with workspace.project.lock("training"):
            workspace.set("models.en", seed=1)
            server.until(lambda: server.runs()[-1] == ("retrain", "STARTED"))
            newest = server.query("{runsOrError(limit: 1){...on Runs{results{runId}}}}")
            run_id = newest["runsOrError"]["results"][0]["runId"]
            server.query(f'mutation {{terminateRun(runId: "{run_id}") {{__typename}}}}')
            server.until(lambda: "its training was stopped" in (skip_reason() or ""))
        assert server.runs() == [*wanted, ("retrain", "CANCELED")]

        workspace.add("te", starter("telugu"), "--no-model", language="te")
        server.until(
            lambda: "te/clean" in server.assets() and workspace.manifest("corpora/te/clean")
        )
        assert "already running" in workspace.spawn("ui").communicate()[1]
