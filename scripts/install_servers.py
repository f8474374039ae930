"""Install the servers that the tests start, from conda-forge: python scripts/install_servers.py FOLDER"""

import asyncio
import sys

import rattler

SERVERS = ["postgresql >=16", "minio-server"]


async def install(folder: str) -> None:
    records = await rattler.solve(["conda-forge"], SERVERS, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
