"""Real JupyterLab on the testbed, in Chromium, with only a user's token."""

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import conda_tool, need
from tests.live.test_inside_jobs import NVIDIA_SMI
from tests.rig import until
from tests.rig.tunnels import laptop, running

IDLE_SECONDS = 25
# The GPU is busy until this cell starts, so the browser may take as long as it needs to get there.
BUSY_GPU = 'echo 90 >"$CARDHOUR_JOB_DIR/busy"'
CELL = (
    "import mine, os, time; os.remove(os.environ['CARDHOUR_JOB_DIR'] + '/busy'); "
    f"time.sleep({IDLE_SECONDS + 10}); print(mine.ANSWER, os.uname()[1])"
)


@pytest.fixture(scope="module")
def site(launch_for_module, bed):
    with bed.program("nvidia-smi", NVIDIA_SMI):
        yield launch_for_module({"c": bed.cluster(sample_seconds=1, setup=[BUSY_GPU])}).surveyed()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_cell_runs_others_stay_out_and_a_forgotten_notebook_ends(site, bed, tmp_path):
    environment, dora = conda_tool("jupyterlab", "jupyter-lab").parents[1], laptop(site, site.token("dora"))
    (tmp_path / "mine.py").write_text("ANSWER = 6 * 7\n")
    (bed.home() / ".jupyter").mkdir(exist_ok=True)
    (bed.home() / ".jupyter/jupyter_server_config.py").write_text("c.IdentityProvider.token = ''\n")
    asked = ["--conda", environment, "--code", tmp_path, "--idle-timeout", f"{IDLE_SECONDS}s", "--port", 0]
    with running(dora, "notebook", "--gpus", 1, *asked) as near, sync_playwright() as playwright:
        (job,) = site.client.jobs()
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(near.url)
        page.locator('.jp-LauncherCard[data-category="Notebook"]').first.click()
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Notebook .cm-content").first.fill(CELL)
        page.keyboard.press("Shift+Enter")
        expect(page.locator(".jp-OutputArea-output")).to_have_text(f"42 {job['hosts'][0]}", timeout=120_000)
        assert site.job(job["id"])["state"] == "running"

        token = near.url.partition("token=")[2]
        assert httpx.get(f"http://127.0.0.1:{near.port}/api/kernels", trust_env=False).status_code == 403
        seen_by_others = bed.ssh("ps -ef", user="bob") + site.client.logs(job["id"], stream="stderr")
        assert token not in seen_by_others + str(site.job(job["id"])) + site.logs()
        eve = laptop(site, site.token("eve"))
        assert "no job" in site.cli("notebook", job["id"], env=eve, status=1).stderr

        assert "Nobody used it" in site.ended(job["id"], "cancelled")["reason"]  # with its tab still open
        assert until(lambda: near.poll() is not None) and near.returncode == 0


def test_a_missing_jupyter_is_named_with_the_fix(site):
    said = site.cli("notebook", "--port", 0, env=laptop(site, site.token("dora")), status=1).stderr
    assert "has no JupyterLab" in said and "--requirements" in said
