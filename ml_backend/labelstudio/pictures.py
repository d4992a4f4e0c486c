"""The two ways for a browser to get the crops: from Label Studio's disk, or from the backend by signed URLs."""

import secrets
from urllib.parse import quote, urlsplit

from ml_backend.errors import ReidError
from ml_backend.labelstudio.link import Link
from ml_backend.labelstudio.server import LabelStudioError, Server, fetch
from ml_backend.workspace.workspace import Workspace


def register_local_files(workspace: Workspace, server: Server, project: int) -> str:
    """The start of each crop's URL. It depends on the server's document root, which is found by trying."""
    crops, storages = workspace.paths.crops, server.sdk.import_storage.local
    try:
        with server.doing("register the crops as local storage"):
            if not any(storage.path == str(crops) for storage in storages.list(project=project)):
                # The filter matches no file, so pressing Sync there cannot flood the queue.
                storages.create(project=project, title="Crops", path=str(crops), regex_filter="^$")
    except LabelStudioError as error:
        raise ReidError(f"{error}\n{_local_advice(workspace)}") from error
    # Not a crop: another workspace under the same root could hold the same one.
    probe, content = crops / "probe.txt", secrets.token_hex().encode()
    probe.write_bytes(content)
    try:
        for root in crops.parents:
            prefix = f"/data/local-files/?d={quote(crops.relative_to(root).as_posix())}/"
            if server.serves(prefix + probe.name, content):
                return urlsplit(server.url).path + prefix
    finally:
        probe.unlink()
    raise ReidError(f"Label Studio did not serve a file from {crops}. {_local_advice(workspace)}")


def check_thumbnail(workspace: Workspace, server: Server, link: Link) -> None:
    """Fetch a crop by the address that a task would give."""
    file = next(filter(None, workspace.crops.files()))
    url, content = link.picture_url(file), (workspace.paths.crops / file).read_bytes()
    if link.image_prefix is not None:
        if not server.serves(url.removeprefix(urlsplit(server.url).path), content):
            raise ReidError(f"Label Studio did not serve a crop. {_local_advice(workspace)}")
    elif link.gateway:
        if not server.serves(link.gateway_path + link.signed_path(file), content):
            raise ReidError(
                f"Label Studio did not pass {link.gateway_path}/ on to the backend. Only the server of `reid up` or of "
                "the Compose file does. For any other, set REID_GATEWAY=false and run `reid connect`."
            )
    elif fetch(url) != content:
        raise ReidError(
            f"{link.browser_url} did not serve a crop to this machine. Annotators' browsers must reach the backend "
            "there. If they do not, give the right address to `reid connect --public-url`."
        )
    elif link.url.startswith("https:") and url.startswith("http:"):
        raise ReidError(
            f"Browsers will not load pictures from {link.browser_url} into an https page. Put the backend behind "
            "TLS, and give that address to `reid connect --public-url`."
        )


def _local_advice(workspace: Workspace) -> str:
    return (
        "Label Studio must see this disk, and run with LOCAL_FILES_SERVING_ENABLED=true and "
        f"LOCAL_FILES_DOCUMENT_ROOT={workspace.paths.images}. If it cannot, run `reid connect --images signed`."
    )
