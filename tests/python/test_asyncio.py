# SPDX-License-Identifier: LGPL-2.1-or-later

"""Awaiting futures, on asyncio's own loop and on GLib's."""

import asyncio
import threading
import unittest

from support import TestCase, Tp, wait_for_interruption

try:
    from gi.events import GLibEventLoopPolicy
except ImportError:
    GLibEventLoopPolicy = None


class StandardLoop(TestCase):
    def complete(self, coroutine):
        return asyncio.run(coroutine)

    def test_await(self):
        executor = self.executor(2)

        async def main():
            with self.assertRaises(ZeroDivisionError):
                await executor.submit(divmod, 1, 0)
            with self.assertRaises(RuntimeError):
                await executor.submit(next, iter(()))
            return await asyncio.gather(*(executor.submit(abs, -i) for i in range(50)))

        self.assertEqual(self.complete(main()), list(range(50)))

    def test_wrap_future_and_run_in_executor(self):
        executor = self.executor(2)

        async def main():
            return (await asyncio.wrap_future(executor.submit(abs, -1)),
                    await asyncio.get_running_loop().run_in_executor(executor, abs, -2))

        self.assertEqual(self.complete(main()), (1, 2))

    def test_cancelling_the_awaiter_interrupts(self):
        executor, started = self.executor(2), threading.Event()
        future = executor.submit(wait_for_interruption, started)

        async def main():
            await executor.submit(started.wait)
            with self.assertRaises(asyncio.TimeoutError):
                await asyncio.wait_for(future, 0.05)

        self.complete(main())
        self.assertTrue(future.cancelled())

    def test_a_cancelled_future_cancels_the_awaiter(self):
        executor, _ = self.blocked_executor()

        async def main():
            future = executor.submit(int)
            asyncio.get_running_loop().call_soon(future.cancel)
            with self.assertRaises(asyncio.CancelledError):
                await future

        self.complete(main())


@unittest.skipIf(GLibEventLoopPolicy is None, "PyGObject is older than 3.50")
class GLibLoop(StandardLoop):
    def complete(self, coroutine):
        asyncio.set_event_loop_policy(GLibEventLoopPolicy())
        self.addCleanup(asyncio.set_event_loop_policy, None)
        loop = asyncio.get_event_loop_policy().get_event_loop()
        self.addCleanup(loop.close)
        return loop.run_until_complete(coroutine)

    def test_await_run_async(self):
        executor = self.executor(1)

        async def main():
            value = await executor.run_async(Tp.Task.new(lambda future: future.return_int(42)))
            await executor.close_async(-1)
            return value

        self.assertEqual(self.complete(main()), 42)
        self.assertTrue(executor.is_terminated())


if __name__ == "__main__":
    unittest.main()
