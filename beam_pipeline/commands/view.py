"""Open any episode in a browser, in 2D and 3D, with its labels and their errors drawn."""

import argparse
import contextlib
import html
import tempfile
import threading
import webbrowser
from pathlib import Path

from beam_pipeline.options import parsed_by
from motionshards.schema.declare import whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--episode", metavar="ID", help="The episode to open; by default the first.")
    parser.add_argument("--component", metavar="NAME", help="Its component, if several have that id.")
    parser.add_argument("--camera", metavar="NAME", help="The camera whose frames --frame counts.")
    parser.add_argument("--frame", type=parsed_by(whole(0, 2**53)), metavar="N", help="The source's frame to open at.")
    parser.add_argument(
        "--bad-list",
        default="bad-episodes.txt",
        metavar="FILE",
        help='The list that "Mark as bad" edits, for --exclude (default: bad-episodes.txt).',
    )
    parser.add_argument(
        "--port",
        type=parsed_by(whole(1, 65535)),
        metavar="N",
        help="The page's port on this machine; by default any free one.",
    )
    parser.add_argument("--no-browser", action="store_true", help="Only print the page's address.")


def run(arguments: argparse.Namespace) -> int:
    from motionshards.viewer.server import Server
    from motionshards.viewer.session import Session

    session = Session(arguments.dataset, arguments.bad_list)
    with contextlib.closing(session.catalogue), Server(session, arguments.port or 0) as server:
        link = server.url + session.link(arguments.component, arguments.episode, arguments.camera, arguments.frame)
        print(f"viewer {link}\nPress Ctrl-C to stop it.", flush=True)
        with tempfile.NamedTemporaryFile("w", suffix=".html") as door, contextlib.suppress(KeyboardInterrupt):
            if not arguments.no_browser:
                # Anyone can read a browser's command line, so the token reaches it through a file that is private.
                print(f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">', file=door, flush=True)
                threading.Thread(target=webbrowser.open, args=[Path(door.name).as_uri()], daemon=True).start()
            server.serve_forever()
    return 0
