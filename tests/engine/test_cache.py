"""The compile cache, as separate processes share it."""

from dlt.kernels.cores import quotas

PRODUCT = """
import sys
import dlt, numpy as np, theano.tensor as T
from dlt.compiler import compile_graph

x, y = T.matrices("x", "y")
a, b = (np.ones((40, n), "float32") for n in (40, int(sys.argv[1])))
print(compile_graph([x, y], [T.dot(x, y)])(a, b)[0].mean())
"""


def test_the_cache_is_kept_by_processor_and_damage_is_noticed(python, tmp_path):
    flags = f"base_compiledir={tmp_path},cxx="

    def compiles(width, **processor):
        outcome = python("-c", PRODUCT, width, flags=flags, **processor)
        assert outcome.json == 40
        return "compiling" in outcome.err

    assert compiles(64)
    assert compiles(64, DLT_CPU_NAME="generic")
    assert not compiles(64)
    for number, path in enumerate(tmp_path.rglob("*.kernel")):
        content = path.read_bytes()
        path.write_bytes(content[:1024] + bytes(512) + content[1536:] if number else b"")
    assert "FAIL cache" in python("-m", "dlt", "doctor", flags=flags).out
    assert compiles(64)


RECURRENCE = """
import sys
import dlt, numpy as np, theano, theano.tensor as T
from dlt.compiler import compile_graph
from dlt.kernels import graph_cache, mode

graph_cache.WORTH_KEEPING = 0
if sys.argv[2] == "cached":
    mode.KernelMode.function_maker = None
x = T.vector()
sums, _ = theano.scan(lambda term, total: total + term, x * int(sys.argv[1]), T.zeros(()))
print(compile_graph([x], [sums[-1]])(np.float32([1, 2, 3]))[0])
"""


def test_an_optimised_graph_serves_later_runs_of_the_same_graph_only(python):
    assert python("-c", RECURRENCE, 2, "new").json == 12
    assert python("-c", RECURRENCE, 2, "cached").json == 12
    assert python("-c", RECURRENCE, 3, "new").json == 18


def test_a_containers_cpu_quota_is_found(tmp_path):
    files = {
        "proc/self/cgroup": "4:cpu,cpuacct:/old\n0::/pod/box\n",
        "sys/fs/cgroup/pod/box/cpu.max": "max 100000\n",
        "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
        "sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us": "-1\n",
        "sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_period_us": "100000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    }
    assert not list(quotas(tmp_path))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(quotas(tmp_path)) == [3, 2]
