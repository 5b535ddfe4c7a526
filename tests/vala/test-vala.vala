// SPDX-License-Identifier: LGPL-2.1-or-later

const TimeSpan PATIENCE = 60 * TimeSpan.SECOND;

class SumTask : Tp.Task {
    public int last { get; construct; }

    public SumTask (int last) {
        Object (last: last);
    }

    public override void run (Tp.Future future) {
        if (last < 0) {
            future.return_error (new IOError.INVALID_ARGUMENT ("Nothing to add up"));
            return;
        }

        int64 sum = 0;
        for (int i = 1; i <= last; i++) {
            sum += i;
            future.report_progress ((double) i / last, null);
        }
        future.return_int (sum);
    }
}

class CountingExecutor : Tp.Executor {
    public int n_failed;

    public override void after_execute (Tp.Task? task, Error? error) {
        if (error != null)
            AtomicInt.inc (ref n_failed);
    }
}

// Counts the instances that are alive.
class Token : Object {
    public static int n_alive;
    public int64 number;

    public Token (int64 number) {
        this.number = number;
        AtomicInt.inc (ref n_alive);
    }

    ~Token () {
        AtomicInt.add (ref n_alive, -1);
    }
}

Tp.Future submit_token (Tp.Executor executor, int64 number) throws Error {
    var token = new Token (number);

    return executor.submit (future => future.return_object (new Token (token.number * 2)));
}

async void test_closures (Tp.Executor executor) throws Error {
    var doubled = submit_token (executor, 21);
    var chained = doubled.chain_with (executor, (future, previous) => {
        future.return_int (((Token) previous.get_value ().get_object ()).number + 1);
    });

    // This one captures nothing, so Vala gives it no destroy notify.
    var plain = executor.submit (future => future.return_value ("text"));

    yield chained.wait_async (null);
    yield plain.wait_async (null);
    assert (chained.get_value ().get_int64 () == 43);
    assert (plain.get_value ().get_string () == "text");

    int total = 0;
    executor.parallel_for (0, 1000, 0, (begin, end) => AtomicInt.add (ref total, (int) (end - begin)));
    assert (total == 1000);
}

async void test_subclass (Tp.Executor executor) throws Error {
    var task = new SumTask (100) { priority = Tp.Priority.HIGH, name = "sum" };
    double progress = 0;
    int n_finished = 0;

    task.notify["progress"].connect ((sender, _) => progress = ((Tp.Task) sender).progress);
    task.finished.connect (() => n_finished++);

    var sum = yield executor.run_async (task, null);
    assert (sum.get_int64 () == 5050 && progress == 1 && n_finished == 1);

    try {
        yield executor.run_async (new SumTask (-1), null);
        assert_not_reached ();
    } catch (IOError.INVALID_ARGUMENT error) {
        assert (((CountingExecutor) executor).n_failed == 1);
    }
}

async void test_batches (Tp.Executor executor) throws Error {
    var futures = yield executor.invoke_all_async ({ new SumTask (2), new SumTask (3) }, -1, null);
    assert (futures.length == 2 && futures[1].get_value ().get_int64 () == 6);

    var map = executor.map_tasks (2, index => index < 4 ? new SumTask ((int) index) : null);
    Tp.Future? next;
    int64 total = 0;

    while ((next = yield map.next_async (null)) != null)
        total += next.get_value ().get_int64 ();
    assert (total == 10);
}

async void answer_later (Tp.Future future) {
    Idle.add (answer_later.callback);
    yield;
    future.return_int (7);
}

async void test_context_task (Tp.Executor executor) throws Error {
    var task = new Tp.ContextTask (future => answer_later.begin (future));
    var answer = yield executor.run_async (task, null);

    assert (answer.get_int64 () == 7);
}

Tp.Task make_task (Token token) {
    return new Tp.Task (future => future.return_object (token));
}

async void test_rejection (Tp.Executor executor) throws Error {
    var queued = make_task (new Token (0));
    Tp.RejectReason? reason = null;

    executor.task_rejected.connect ((task, why) => reason = why);
    executor.paused = true;
    executor.queue_capacity = 1;
    executor.submit_task (queued);

    try {
        submit_token (executor, 1);
        assert_not_reached ();
    } catch (Tp.ExecutorError.SATURATED error) {
        assert (reason == Tp.RejectReason.SATURATED);
    }

    var unstarted = executor.shutdown_now ();
    assert (unstarted.length == 1 && unstarted[0] == queued);
}

async Token double_on_worker (Tp.Executor executor, Token token) throws Error {
    unowned var caller = Thread.self<void> ();

    return yield executor.call<Token> (() => {
        assert (Thread.self<void> () != caller);
        return new Token (token.number * 2);
    });
}

async void test_call (Tp.Executor executor) throws Error {
    assert ((yield double_on_worker (executor, new Token (21))).number == 42);
    assert ((yield executor.call<string> (() => "text".up ())) == "TEXT");
    assert ((yield executor.call<string?> (() => null)) == null);
    assert ((yield executor.call<int> (() => -7)) == -7);
    assert ((yield executor.call<int> (() => 0)) == 0);
    assert (yield executor.call<bool> (() => true));

    double? half = yield executor.call<double?> (() => 0.5);
    assert (half == 0.5);

    // Nobody takes this result, and it is still released.
    executor.call.begin<Token> (() => new Token (0));
}

async void test_call_throws (Tp.Executor executor) throws Error {
    try {
        yield executor.call<string> (() => {
            string contents;

            FileUtils.get_contents ("/no/such/file", out contents);
            return contents;
        });
        assert_not_reached ();
    } catch (FileError.NOENT error) {
        assert (((CountingExecutor) executor).n_failed == 1);
    }

    executor.shutdown ();
    try {
        yield executor.call<int> (() => 1);
        assert_not_reached ();
    } catch (Tp.ExecutorError.SHUT_DOWN error) {
    }
}

async void test_call_cancelled (Tp.Executor executor) throws Error {
    var stop = new Cancellable ();
    var never_sent = new Tp.Channel<int> (1);

    try {
        yield executor.call<Token> (cancellable => {
            stop.cancel ();
            try {
                never_sent.receive (0, -1, cancellable);
            } catch (IOError.CANCELLED error) {
                return new Token (0);
            }
            assert_not_reached ();
        }, stop);
        assert_not_reached ();
    } catch (IOError.CANCELLED error) {
    }
}

async void test_channel (Tp.Executor executor) throws Error {
    var numbers = new Tp.Channel<int> (4);
    var tokens = new Tp.Channel<Token> (2);
    var store = new ListStore (typeof (Token));

    for (int i = 0; i < 4; i++)
        numbers.send (i);
    numbers.close ();
    assert ((yield numbers.receive_async (1))[0] == 0);

    executor.call.begin<bool> (cancellable => {
        GenericArray<int>? batch;

        while ((batch = numbers.receive (2, -1, cancellable)) != null)
            for (int i = 0; i < batch.length; i++)
                tokens.send (new Token (batch[i]), -1, cancellable);
        tokens.close ();
        return true;
    });

    yield tokens.feed_async (store);
    assert (store.get_n_items () == 3 && ((Token) store.get_item (2)).number == 3);
    assert ((yield tokens.receive_async ()) == null);
}

async void run_case (string name, Tp.Executor executor) throws Error {
    switch (name) {
    case "closures": yield test_closures (executor); break;
    case "subclass": yield test_subclass (executor); break;
    case "call": yield test_call (executor); break;
    case "call-throws": yield test_call_throws (executor); break;
    case "call-cancelled": yield test_call_cancelled (executor); break;
    case "channel": yield test_channel (executor); break;
    case "batches": yield test_batches (executor); break;
    case "context-task": yield test_context_task (executor); break;
    case "rejection": yield test_rejection (executor); break;
    default: assert_not_reached ();
    }

    yield executor.close_async (PATIENCE, null, null);
}

// After each case its executor must have terminated, and no token may be left alive.
void add_case (string name) {
    Test.add_data_func ("/vala/" + name, () => {
        var executor = new CountingExecutor ();
        bool has_terminated = false, is_done = false;

        executor.terminated.connect (() => has_terminated = true);
        run_case.begin (name, executor, (_, result) => {
            try {
                run_case.end (result);
            } catch (Error failure) {
                error ("%s", failure.message);
            }
            is_done = true;
        });

        while (MainContext.default ().iteration (!is_done) || !is_done)
            continue;
        assert (has_terminated);
        assert (Token.n_alive == 0);
    });
}

int main (string[] args) {
    Test.init (ref args);

    string[] names = {
        "closures", "subclass", "call", "call-throws", "call-cancelled", "channel", "batches",
        "context-task", "rejection",
    };

    foreach (var name in names)
        add_case (name);

    return Test.run ();
}
