// SPDX-License-Identifier: LGPL-2.1-or-later

// TypeScript declarations of gi://Tp with its JavaScript layer. The types of gi://Gio, gi://GLib
// and gi://GObject come from the program's own declarations.

declare module 'gi://Tp' {
    import Gio from 'gi://Gio';
    import GLib from 'gi://GLib';
    import GObject from 'gi://GObject';

    export namespace Tp {
        /** A `file:` or `resource:` URI, an absolute path, or a file. */
        type Module = string | Gio.File;
        type Target = Executor | TaskGroup;
        type ReportProgress = (fraction: number, text?: string | null) => void;
        type AsyncCallback = (source: GObject.Object | null, result: Gio.AsyncResult) => void;

        /** What the function of a script gets as `this`. */
        interface ScriptContext {
            reportProgress: ReportProgress;
        }

        interface Options {
            cancellable?: Gio.Cancellable | null;
            onProgress?: (fraction: number, text: string | null) => void;
            priority?: Priority;
            /** How long the work may run. */
            timeoutMs?: number;
            /** How long to wait before the work is queued. */
            delayMs?: number;
            group?: TaskGroup | null;
            key?: string | null;
            name?: string | null;
        }

        interface ScriptOptions extends Options {
            /** The child is replaced after this call if it has served so many. */
            maxChildCalls?: number;
            /** The child is replaced after this call if it uses more memory than this. */
            maxChildBytes?: number;
        }

        interface MapOptions extends Options {
            /** How many items may be under way or waiting to be collected. */
            window?: number;
        }

        /** What executors and groups have in common. */
        abstract class Methods extends GObject.Object {
            /** Calls an exported function of a module in a child process. */
            script<T = any>(module: Module, exportName?: string, args?: readonly unknown[],
                options?: ScriptOptions): Promise<T>;
            /** Gives what an exported generator yields in a child process. */
            stream<T = any>(module: Module, exportName?: string, args?: readonly unknown[],
                options?: ScriptOptions): AsyncGenerator<T, void, undefined>;
            /** Calls a function on this thread when its turn comes. */
            limit<T>(func: (cancellable: Gio.Cancellable, reportProgress: ReportProgress) => T,
                options?: Options): Promise<Awaited<T>>;
            /** Runs a task that is written in C or Vala. */
            run<T = any>(task: Task, options?: Options): Promise<T>;
            /** Does some work for each item, and gives the results in order. */
            map<T, R>(items: Iterable<T> | AsyncIterable<T>,
                start: (item: T, cancellable: Gio.Cancellable) => R, options?: MapOptions):
                AsyncGenerator<R extends Task ? any : Awaited<R>, void, undefined>;
        }

        interface ExecutorProperties {
            name: string;
            nice: number;
            corePoolSize: number;
            maximumPoolSize: number;
            /** In microseconds. */
            keepAliveTime: number;
            allowCoreThreadTimeout: boolean;
            queueCapacity: number;
            growthPolicy: GrowthPolicy;
            rejectionPolicy: RejectionPolicy;
            paused: boolean;
            recordTimes: boolean;
        }

        interface Executor extends ExecutorProperties {}

        class Executor extends Methods {
            constructor(properties?: Partial<ExecutorProperties>);
            static get_default(): Executor;
            static new_fixed(nWorkers: number): Executor;
            static new_single(): Executor;
            static new_cached(): Executor;

            readonly state: RunState;
            readonly poolSize: number;
            readonly largestPoolSize: number;
            readonly activeCount: number;
            readonly queueLength: number;
            readonly taskCount: number;
            readonly completedTaskCount: number;
            readonly rejectedCount: number;

            get_core_pool_size(): number;
            get_maximum_pool_size(): number;
            get_queue_capacity(): number;
            submit_task(task: Task): Future;
            run_async(task: Task, cancellable: Gio.Cancellable | null): Promise<any>;
            run_async(task: Task, cancellable: Gio.Cancellable | null,
                callback: AsyncCallback): void;
            run_finish(result: Gio.AsyncResult): any;
            wait_for_room_async(cancellable: Gio.Cancellable | null): Promise<boolean>;
            wait_for_room_async(cancellable: Gio.Cancellable | null, callback: AsyncCallback): void;
            wait_for_room_finish(result: Gio.AsyncResult): boolean;
            close_async(grace: number, cancellable: Gio.Cancellable | null): Promise<unknown>;
            close_async(grace: number, cancellable: Gio.Cancellable | null,
                callback: AsyncCallback): void;
            close_finish(result: Gio.AsyncResult): [boolean, Task[]];
            shutdown(): void;
            shutdown_now(): Task[];
            is_shutdown(): boolean;
            is_terminated(): boolean;
            dump(): string;
        }

        interface TaskGroupProperties {
            executor: Executor;
            owner: GObject.Object | null;
            maxConcurrency: number;
            keyPolicy: KeyPolicy;
            paused: boolean;
            nExpected: number;
        }

        interface TaskGroup extends TaskGroupProperties {}

        class TaskGroup extends Methods {
            constructor(properties?: Partial<TaskGroupProperties>);

            readonly busy: boolean;
            readonly nPending: number;
            readonly progress: number;

            get_executor(): Executor;
            get_max_concurrency(): number;
            submit_task(task: Task): Future;
            cancel(): void;
            close(): void;
            is_closed(): boolean;
            wait_async(cancellable?: Gio.Cancellable | null): Promise<boolean>;
            wait_async(cancellable: Gio.Cancellable | null, callback: AsyncCallback): void;
            wait_finish(result: Gio.AsyncResult): boolean;
        }

        interface TaskProperties {
            name: string | null;
            priority: Priority;
            cancellable: Gio.Cancellable | null;
            /** In microseconds. */
            timeout: number;
            /** In microseconds. */
            delay: number;
            group: TaskGroup | null;
            key: string | null;
            returnOnCancel: boolean;
        }

        interface Task extends TaskProperties {}

        class Task extends GObject.Object {
            readonly state: TaskState;
            readonly progress: number;
            readonly progressText: string | null;

            cancel(): boolean;
            move_to_front(): boolean;
            get_future(): Future | null;
            get_progress(): number;
            get_progress_text(): string | null;
            set_name(name: string | null): void;
            set_priority(priority: Priority): void;
            set_timeout(microseconds: number): void;
            set_delay(microseconds: number): void;
            set_key(key: string | null): void;
            vfunc_run(future: Future): void;
        }

        class ChecksumTask extends Task {
            static 'new'(file: Gio.File, type: GLib.ChecksumType): ChecksumTask;
        }

        class ContextTask extends Task {
            static 'new'(start: (future: Future) => unknown): ContextTask;
        }

        class ScriptTask extends Task {
            static 'new'(moduleUri: string, exportName: string | null,
                argumentsJson: string | null): ScriptTask;
            set_max_child_calls(calls: number): void;
            set_max_child_bytes(bytes: number): void;
        }

        class Channel extends GObject.Object {
            constructor(properties?: {capacity?: number, itemType?: unknown});
            send(value: unknown, timeout: number, cancellable: Gio.Cancellable | null): boolean;
            receive_async(maxItems: number, cancellable: Gio.Cancellable | null): Promise<any[]>;
            receive_async(maxItems: number, cancellable: Gio.Cancellable | null,
                callback: AsyncCallback): void;
            receive_finish(result: Gio.AsyncResult): any[];
            close(): void;
            close_with_error(error: GLib.Error): void;
            cancel(): void;
        }

        class Future {
            cancel(interrupt: boolean): boolean;
            is_done(): boolean;
            is_cancelled(): boolean;
            get_value(): any;
            get_error(): GLib.Error | null;
            get_cancellable(): Gio.Cancellable;
            report_progress(fraction: number, text: string | null): void;
            return_void(): void;
            return_int(value: number): void;
            return_error(error: GLib.Error): void;
            wait_async(cancellable?: Gio.Cancellable | null): Promise<boolean>;
            wait_async(cancellable: Gio.Cancellable | null, callback: AsyncCallback): void;
            wait_finish(result: Gio.AsyncResult): boolean;
        }

        const SCRIPT_MAX_MESSAGE_SIZE: number;

        function executor_error_quark(): number;
        function script_error_quark(): number;

        enum Priority {LOWEST = -2, LOW = -1, NORMAL = 0, HIGH = 1, HIGHEST = 2}
        enum KeyPolicy {REPLACE, JOIN}
        enum GrowthPolicy {QUEUE_FIRST, THREADS_FIRST, WHEN_BLOCKED}
        enum RejectionPolicy {ABORT, DISCARD, DISCARD_OLDEST, CALLER_RUNS, BLOCK}
        enum RunState {RUNNING, SHUTDOWN, STOP, TIDYING, TERMINATED}
        enum TaskState {NEW, PENDING, RUNNING, SUCCEEDED, FAILED, CANCELLED}
        enum ExecutorError {
            SATURATED,
            SHUT_DOWN,
            DISCARDED,
            NO_RESULT,
            WOULD_DEADLOCK,
            SPAWN_FAILED,
            WORKER_DIED,
            BUSY,
            FORKED,
            TOO_MANY_WAITS,
        }
        enum ScriptError {
            THROWN,
            IMPORT,
            NO_EXPORT,
            NOT_JSON,
            TOO_LARGE,
            SPAWN_FAILED,
            CRASHED,
            GARBLED,
        }
    }

    export default Tp;
}

declare module 'gi://Tp?version=1.0' {
    export {default} from 'gi://Tp';
}
