"""Small Python packages, and an index that serves them from a folder."""

import zipfile


def wheel(folder, name, version, requires=(), program=None):
    """Its module has `VERSION`. `program` is the name of a command that runs a file, as torchrun does."""
    (folder / name).mkdir(parents=True, exist_ok=True)
    path, about = folder / name / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    files = {
        f"{name}.py": f"import runpy, sys\nVERSION = {version!r}\ndef main(): runpy.run_path(sys.argv[1])\n",
        f"{about}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {other}" for other in requires), ""]),
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{program} = {name}:main\n" if program else "",
        f"{about}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    links = "".join(f'<a href="{file.name}">{file.name}</a>' for file in path.parent.glob("*.whl"))
    (path.parent / "index.html").write_text(f"<!DOCTYPE html><html><body>{links}</body></html>")
    return path
