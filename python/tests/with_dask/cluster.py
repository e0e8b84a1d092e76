"""Runs a campaign on two Dask workers, and kills one midway. Its argument has the keywords."""

import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy_kernels
from distributed import Client, LocalCluster

import jagcheck


def main(keywords):
    kernel = getattr(numpy_kernels, keywords.pop("kernel", ""), None)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as aside:
        address, pid = min(client.run(os.getpid).items())
        running = aside.submit(
            jagcheck.campaign, kernel, executor=client.get_executor(), **keywords
        )
        while not running.done() and len(list(Path(keywords["folder"]).glob("slices/[0-9]*"))) < 2:
            time.sleep(0.01)
        assert client.processing()[address], "the worker had nothing left to lose"
        os.kill(pid, signal.SIGKILL)
        result = running.result()
    print(result, end="")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
