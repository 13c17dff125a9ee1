import asyncio
import inspect
import sys

import pytest

collect_ignore_glob = [] if sys.platform in ("linux", "darwin") else ["*"]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run `async def` tests, and fail them if a callback or a task raised unseen."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    unseen = []

    async def run():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: unseen.append(context))
        await test(
            **{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
        )

    asyncio.run(run())
    assert not unseen
    return True
