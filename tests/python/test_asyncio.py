# SPDX-License-Identifier: LGPL-2.1-or-later

"""Awaiting futures, on asyncio's own loop and on GLib's."""

import asyncio
import contextvars
import itertools
import threading
import unittest

from support import GLib, TestCase, Tp, wait_for_interruption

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

    def test_as_the_default_executor(self):
        executor = Tp.Executor(1, "default")

        async def main():
            asyncio.get_running_loop().set_default_executor(executor)
            name = await asyncio.to_thread(lambda: threading.current_thread().name)
            await asyncio.get_running_loop().shutdown_default_executor()
            return name

        self.assertEqual(self.complete(main()), "default_0")
        self.assertTrue(executor.is_terminated())

    def test_async_with_leaves_the_loop_running(self):
        gate = self.gate()

        async def main():
            async with Tp.Executor(1) as executor:
                future = executor.submit(gate, 7)
                asyncio.get_running_loop().call_later(0.01, gate.open)
            return executor.is_terminated(), future.result(0)

        self.assertEqual(self.complete(main()), (True, 7))

    def test_async_with_does_not_wait_for_a_stream_that_nobody_reads(self):
        async def main():
            async with Tp.Executor(1) as executor:
                stream = executor.stream(itertools.count)
            return stream.future.cancelled()

        self.assertTrue(self.complete(main()))

    def test_cancelling_async_with_cancels_the_queue(self):
        futures, started = [], threading.Event()

        async def use():
            async with Tp.Executor(1) as executor:
                futures.extend([executor.submit(wait_for_interruption, started),
                                executor.submit(self.fail)])

        async def main():
            task = asyncio.ensure_future(use())
            await self.executor(1).submit(started.wait)
            task.cancel()
            await asyncio.wait([task])
            return await futures[0]

        self.assertEqual(self.complete(main()), "interrupted")
        self.assertTrue(futures[1].cancelled())

    def test_callbacks_come_on_the_running_loop(self):
        executor = self.executor(1)

        async def main():
            seen = asyncio.Queue()
            executor.run(lambda: Tp.current().report_progress(0.5, "half") or "done",
                         on_progress=lambda *report: seen.put_nowait(report),
                         on_result=seen.put_nowait)
            first = [await seen.get(), await seen.get()]
            for i in range(5000):
                executor.run(abs, i, on_result=seen.put_nowait)
            return first, [await seen.get() for _ in range(5000)]

        for _ in range(2):
            self.assertEqual(self.complete(main()), ([(0.5, "half"), "done"], list(range(5000))))

    def test_so_do_the_signals_of_what_is_made_there(self):
        executor = self.executor(1)

        class Half(Tp.Task):
            def run(self):
                Tp.current().report_progress(0.5)

        async def main():
            seen, group = asyncio.Queue(), Tp.TaskGroup(executor)
            group.connect("drained", lambda _: seen.put_nowait("drained"))
            group.run(Half(), on_progress=lambda fraction, _: seen.put_nowait(fraction))
            return [await seen.get(), await seen.get()]

        self.assertEqual(self.complete(main()), [0.5, "drained"])

    def test_shutdown_delivers_what_the_loop_has_left(self):
        gate, seen = self.gate(), []

        async def main():
            executor.run(gate, 1, on_result=seen.append)

        with Tp.Executor(1) as executor:
            self.complete(main())
            gate.open()
        self.assertEqual(seen, [1])

    def test_short_awaits_do_not_starve_the_loop(self):
        executor = self.executor(1)

        async def main():
            sleeper = asyncio.ensure_future(asyncio.sleep(0.01))
            while not sleeper.done():
                await executor.submit(int)

        self.complete(main())

    def test_wait_async_of_a_c_future(self):
        executor = self.executor(1)

        async def main():
            with self.assertRaisesRegex(GLib.Error, "ZeroDivisionError"):
                await executor.submit_task(Tp.Task.new(lambda _: 1 / 0)).wait_async()
            future = executor.submit_task(Tp.Task.new(Tp.Future.return_int, 5))
            return await future.wait_async(), future.get_value()

        self.assertEqual(self.complete(main()), (True, 5))

    def test_context_variables(self):
        executor, variable = self.executor(2), contextvars.ContextVar("variable", default="unset")
        barrier = threading.Barrier(2)

        def read():
            barrier.wait()
            return variable.get()

        async def main():
            variable.set("set")
            context = contextvars.copy_context()
            return await asyncio.gather(*[executor.run(read, context=context) for _ in range(2)])

        self.assertEqual(self.complete(main()), ["set", "set"])

    def test_handled_errors_are_not_logged(self):
        executor = self.executor(2)

        async def main():
            loop = asyncio.get_running_loop()
            errors = await asyncio.gather(
                executor.submit({}.pop, 1), executor.run({}.pop, 1, name="task"),
                loop.run_in_executor(executor, {}.pop, 1), return_exceptions=True)
            return list(map(type, errors))

        with self.assert_nothing_unread():
            self.assertEqual(self.complete(main()), [KeyError] * 3)
            executor.shutdown()

    def test_async_for(self):
        executor = self.executor(1)

        def failing():
            yield 1
            raise KeyError

        async def main():
            with self.assertRaises(KeyError):
                async for item in executor.stream(failing):
                    self.assertEqual(item, 1)
            async for item in executor.stream(itertools.count):
                if item == 3000:
                    break
            return [item async for item in executor.stream(range, 5000)]

        self.assertEqual(self.complete(main()), list(range(5000)))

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
