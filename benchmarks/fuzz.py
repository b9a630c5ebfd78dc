"""Schemathesis looks for server errors, with requests made from the OpenAPI document: python -m benchmarks.fuzz

Addresses name a real job, file, operator and model, so that requests get past the look-up.
"""

import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

from nullsight import Client, Mask
from tests.service.cards import model_file
from tests.service.servers import STACKS, Deployment, deployed, find_program

_CONFIG = """
headers = {{ Authorization = "Bearer {key}" }}

[[operations]]
include-method = "GET"
[operations.parameters]
"path.job_id" = "{job}"
"path.file_id" = "{file}"
"path.name_or_id" = "scope"
"path.model" = "{model}"

[[operations]]
include-name = "POST /v1/reconstructions"
parameters = {{ "header.prefer" = "", "body.measurement" = "{file}" }}
"""


def fuzz(service: Deployment, examples: int, phases: str, seed: int = 0) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as name, Client(service.url, key := service.new_project()) as client:
        folder, spec = Path(name), Mask(mask=np.tri(12))
        (folder / "scope.safetensors").write_bytes(model_file(spec))
        client.add_operator(spec, "scope")
        file, model = client.upload(np.tri(12) * np.arange(12)), client.upload_model(folder / "scope.safetensors")
        job = client.submit(file, "scope", reference=file, method="pseudoinverse").wait()
        (folder / "schemathesis.toml").write_text(_CONFIG.format(key=key, job=job.id, file=file.id, model=model.id))
        options = ["--checks=not_a_server_error", f"--phases={phases}", f"--max-examples={examples}", f"--seed={seed}"]
        command = [
            find_program("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
            *options,
            "--suppress-health-check=all",
        ]
        environment = service.environment | {"no_proxy": "127.0.0.1"}
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        for made in list(client.jobs()):
            made.cancel()
        return ended


@click.command(help=__doc__)
@click.option("--stack", type=click.Choice(STACKS), default="serve", show_default=True)
@click.option("--examples", type=click.IntRange(min=1), default=100, show_default=True, help="For each operation.")
@click.option("--seed", type=int, default=0, show_default=True)
def main(stack: str, examples: int, seed: int) -> None:
    with deployed(stack) as service:
        ended = fuzz(service, examples, "coverage,fuzzing", seed)
        click.echo(ended.stdout + ended.stderr)
        if ended.returncode:
            raise click.ClickException("".join(service.api.log.partition("Traceback")[1:]) or "Schemathesis failed")


if __name__ == "__main__":
    main()
