"""Which of an archive's images `cloche image load` takes."""

import json
import os
from typing import Any

import pytest
from support.images import BUSYBOX, Entry, Image, file, sha256

HERE, ELSEWHERE = ("arm64", "amd64") if os.uname().machine == "aarch64" else ("amd64", "arm64")
NAMED = {"org.opencontainers.image.ref.name": "app"}


class Layout:
    """An OCI layout that is put together blob by blob."""

    def __init__(self) -> None:
        self.entries = [file("oci-layout", '{"imageLayoutVersion": "1.0.0"}')]

    def blob(self, content: Any, **fields: Any) -> dict[str, Any]:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.entries.append(file(f"blobs/sha256/{sha256(data)}", data))
        return {"digest": f"sha256:{sha256(data)}", "size": len(data), **fields}

    def image(self, image: Image, **fields: Any) -> dict[str, Any]:
        layers = [self.blob(layer) for layer in image.layers]
        return self.blob({"config": self.blob(image.configuration), "layers": layers}, **fields)

    def archive(self, *descriptors: Any) -> list[Entry]:
        return [*self.entries, file("index.json", json.dumps({"manifests": descriptors}))]


def made_for(architecture: str, text: str = "") -> Image:
    image = Image([file("which", text)])
    image.configuration = json.dumps(
        {**json.loads(image.configuration), "architecture": architecture}
    ).encode()
    return image


@pytest.mark.parametrize("variants", [["", "v2", "v4"], ["v4", "v3", "v1"], ["v2", "", "v3"]])
@pytest.mark.parametrize("nested", [False, True])
def test_the_variant_that_runs_on_most_processors_is_taken(store, variants, nested):
    layout = Layout()
    listed = [
        layout.image(
            made_for(HERE, variant), platform={"architecture": HERE, "variant": variant}, annotations=NAMED
        )
        for variant in variants
    ]
    archive = layout.archive(*([layout.blob({"manifests": listed}, annotations=NAMED)] if nested else listed))
    assert (store.load(archive) / "which").read_text() == min(variants)
    assert len(list((store.path / "content").iterdir())) == 1


def test_a_variant_that_was_not_saved_is_passed_over(store):
    layout = Layout()
    absent = {"digest": "sha256:" + "0" * 64, "platform": {"architecture": HERE}}
    saved = layout.image(made_for(HERE, "v2"), platform={"architecture": HERE, "variant": "v2"})
    assert (store.load(layout.archive(absent, saved)) / "which").read_text() == "v2"


@pytest.mark.parametrize("layout", ["docker_layout", "oci_layout"])
def test_an_image_for_another_processor_is_refused(store, layout):
    message = store.refuses(getattr(made_for(ELSEWHERE), layout)("app"))
    assert f"app is made for linux/{ELSEWHERE}" in message
    assert f"save it for linux/{HERE}" in message


def test_another_processors_image_is_passed_over_only_beside_one_of_its_name(store):
    layout = Layout()
    foreign = layout.image(made_for(ELSEWHERE, "foreign"), annotations=NAMED)
    own = layout.image(made_for(HERE, "own"), annotations=NAMED)
    assert (store.load(layout.archive(own, foreign)) / "which").read_text() == "own"
    assert "app is made for" in store.refuses(layout.archive(layout.image(made_for(HERE)), foreign))


def test_a_root_file_system_for_another_processor_is_refused(store):
    program = bytearray(BUSYBOX.read_bytes()[:64])
    program[18:20] = (243).to_bytes(2, "little")  # RISC-V
    assert "made for another processor" in store.refuses([file("bin/sh", bytes(program))])


@pytest.mark.parametrize("marked_in", ["descriptor", "manifest", "subject", "configuration"])
def test_an_sbom_is_passed_over(store, marked_in):
    layout, kind = Layout(), {"artifactType": "application/spdx+json"}
    image = layout.image(made_for(HERE, "image"), annotations=NAMED)
    empty = {"mediaType": "application/vnd.oci.empty.v1+json"} if marked_in == "configuration" else {}
    manifest = {"config": layout.blob({}, **empty), "layers": [layout.blob({"spdxVersion": "SPDX-2.3"})]}
    marks: dict[str, Any] = {"manifest": kind, "subject": {"subject": image}}
    manifest.update(marks.get(marked_in, {}))
    sbom = layout.blob(manifest, **(kind if marked_in == "descriptor" else {}))
    assert (store.load(layout.archive(sbom, image)) / "which").read_text() == "image"
    assert list(store.images()) == ["app"]
