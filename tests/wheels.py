"""Wheels and a build backend that need no index. As a file in a project, this is that backend."""

import zipfile
from pathlib import Path


def write_wheel(folder, name, version, files, metadata=""):
    path, info = Path(folder, f"{name}-{version}-py3-none-any.whl"), f"{name}-{version}.dist-info"
    path.parent.mkdir(exist_ok=True)
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in {**files, f"{info}/RECORD": "".join(f"{file},,\n" for file in files)}.items():
            archive.writestr(file, text)
    return path.name


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    """The package `shop` from the folder `python`, with a module that only a build makes."""
    import tomllib

    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    files = {str(path.relative_to("python")): path.read_text() for path in Path("python").rglob("*.py")}
    Path("build").mkdir(exist_ok=True)
    Path("build", "left_over.py").write_text(files["shop/__init__.py"])
    needs = [f"Requires-Dist: {each}\n" for each in project.get("dependencies", ())]
    for extra, listed in project.get("optional-dependencies", {}).items():
        needs += [f"Provides-Extra: {extra}\n", *(f"Requires-Dist: {each}; extra == '{extra}'\n" for each in listed)]
    built = {"shop/_built.py": f"COST = {Path('cost.txt').read_text()}"}
    return write_wheel(wheel_directory, "shop", project["version"], files | built, "".join(needs))
