// SPDX-License-Identifier: LGPL-2.1-or-later

// As much of GJS and of the typelibs as the checked JavaScript uses.

declare function print(...values: unknown[]): void;
declare function printerr(...values: unknown[]): void;
declare function logError(error: unknown): void;

interface ImportMeta {
    url: string;
}

declare module 'system' {
    const System: {programArgs: string[], exit(status: number): never, gc(): void};
    export default System;
}

declare module 'gi://GLib' {
    namespace GLib {
        const IOCondition: {IN: number};
        const UriFlags: {ENCODED: number};
        const Uri: {resolve_relative(base: string, reference: string, flags: number): string};
        const IOChannel: {unix_new(fd: number): object};
        const MainContext: {default(): {iteration(mayBlock: boolean): boolean}};

        class Error {
            constructor(domain: object, code: number, message: string);
            domain: number;
            code: number;
            message: string;
            matches(domain: object, code: number): boolean;
        }

        class MainLoop {
            constructor(context: null, isRunning: boolean);
            run(): void;
            quit(): void;
        }

        function close(fd: number): boolean;
        function get_num_processors(): number;
        function io_create_watch(channel: object, condition: number): {attach(context: null): void};
        function quark_to_string(quark: number): string;
    }
    export default GLib;
}

declare module 'gi://GObject' {
    const GObject: {source_set_dummy_callback(source: object): void};
    export default GObject;
}

declare module 'gi://Gio' {
    namespace Gio {
        const IOErrorEnum: {CANCELLED: number};

        class AsyncResult {
            is_tagged(tag: null): boolean;
        }

        class Cancellable {
            cancel(): void;
            connect(handler: () => void): number;
            disconnect(handler: number): void;
            set_error_if_cancelled(): void;
        }

        class File {
            static new_for_commandline_arg(argument: string): File;
            get_uri(): string;
        }

        class DataInputStream {
            constructor(properties: {baseStream: object, bufferSize: number});
            read_line_utf8(cancellable: null): [string | null, number];
            set_buffer_size(size: number): void;
        }

        class Socket {
            static new_from_fd(fd: number): Socket;
            fd: number;
            condition_check(condition: number): number;
            connection_factory_create_connection(): {
                inputStream: object,
                outputStream: {write_all(data: string, cancellable: null): void},
            };
        }

        class UnixFDList {
            append(fd: number): number;
            get(index: number): number;
            steal_fds(): number[];
        }
    }
    export default Gio;
}

declare module 'gi://Tp*' {
    import Gio from 'gi://Gio';

    type Callback = (source: unknown, result: Gio.AsyncResult) => void;

    namespace Tp {
        const ExecutorError: {DISCARDED: number};
        const ScriptError: {GARBLED: number};
        const ContextTask: {'new'(func: (future: Future) => void): Task};
        const ScriptTask: {'new'(uri: string, name: string, json: string): Task};

        class Object {
            connect(signal: string, handler: () => void): number;
            disconnect(handler: number): void;
        }

        class Task extends Object {
            static 'new'(func: (future: Future) => void): Task;
            [setter: `set_${string}`]: (value: unknown) => void;
            cancel(): boolean;
            get_progress(): number;
            get_progress_text(): string | null;
            vfunc_run(future: Future): void;
        }

        class Future {
            _original_wait_async: Future['wait_async'];
            chain_with(executor: Executor, func: Function): Future;
            get_cancellable(): Gio.Cancellable;
            report_progress(fraction: number, text: string | null): void;
            return_value(value: unknown): void;
            wait_async(cancellable?: Gio.Cancellable | null, callback?: Callback): unknown;
            wait_finish(result: Gio.AsyncResult): boolean;
        }

        // What tpool.js adds.
        class Target extends Object {
            run(task: Task, options?: object): Promise<any>;
            limit?(func: Function, options?: object): Promise<any>;
            script(module: string, name?: string, args?: unknown[], options?: object): Promise<any>;
            map<T, R>(items: Iterable<T>, start: (item: T) => R): AsyncIterable<Awaited<R>>;
        }

        class Executor extends Target {
            static get_default(): Executor;
            get_core_pool_size(): number;
            get_maximum_pool_size(): number;
            get_queue_capacity(): number;
            run_async(task: Task, cancellable: Gio.Cancellable | null, callback: Callback): void;
            run_finish(result: Gio.AsyncResult): unknown;
            wait_for_room_async(cancellable: Gio.Cancellable | null, callback: Callback): void;
            wait_for_room_finish(result: Gio.AsyncResult): boolean;
        }

        class TaskGroup extends Target {
            progress: number;
            cancel(): void;
            close(): void;
            get_executor(): Executor;
            get_max_concurrency(): number;
            is_closed(): boolean;
        }
    }
    export default Tp;
}

declare module 'gi://Lines' {
    import Gio from 'gi://Gio';
    import Tp from 'gi://Tp';

    const Lines: {CountTask: new (properties: {file: Gio.File}) => Tp.Task};
    export default Lines;
}
