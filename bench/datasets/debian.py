"""Raw material from Debian packages, unpacked without installing them."""

import subprocess
import tempfile
import zipfile
from pathlib import Path

WALLPAPERS = [
    "lomiri-wallpapers-16.04",
    "lomiri-wallpapers-20.04",
    "mate-backgrounds",
    "plasma-workspace-wallpapers",
    "ukui-wallpapers",
]
TEXTURES = ["ufoai-textures", "nexuiz-textures"]

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tga"}
SURFACE_MAPS = ("_norm", "_nm", "_gloss", "_bump")  # shading data, not pictures
SMALLEST_PICTURE_BYTES = 100_000


def unpacked(package: str, cache: Path) -> Path:
    """Return the folder with a package's files, downloading it on first use."""
    folder = cache / package
    if folder.exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch, check=True)
        (archive,) = Path(scratch).glob("*.deb")
        tree = Path(scratch, "tree")
        subprocess.run(["dpkg", "-x", archive, tree], check=True)
        for game_archive in [path for path in tree.rglob("*.pk3") if path.is_file()]:
            with zipfile.ZipFile(game_archive) as textures:
                textures.extractall(game_archive.with_suffix(""))
        tree.rename(folder)
    return folder


def pictures(package: str, cache: Path) -> list[Path]:
    """List a package's pictures. Of one that ships in several sizes, only the largest."""
    sizes: dict[str, list[Path]] = {}
    for path in sorted(unpacked(package, cache).rglob("*")):
        if _is_picture(path):
            # KDE keeps sizes under NAME/contents/; MATE has one such picture, Elephants.
            subject = str(path).split("/contents/")[0].split("/Elephants")[0]
            sizes.setdefault(subject, []).append(path)
    return [max(paths, key=lambda path: path.stat().st_size) for paths in sizes.values()]


def _is_picture(path: Path) -> bool:
    return (
        path.suffix.lower() in PICTURE_SUFFIXES
        and not path.is_symlink()
        and not path.stem.endswith(SURFACE_MAPS)
        and path.stat().st_size >= SMALLEST_PICTURE_BYTES
    )
