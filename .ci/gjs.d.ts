// SPDX-License-Identifier: LGPL-2.1-or-later

// As much of GJS and of the typelibs as the checked JavaScript uses.

declare const imports: {gi: {Tp: typeof import('gi://Tp').default}};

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

        enum ChecksumType {MD5, SHA1, SHA256}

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
    namespace GObject {
        class Object {
            connect(signal: string, handler: (...args: any[]) => unknown): number;
            disconnect(handler: number): void;
        }

        function source_set_dummy_callback(source: object): void;
    }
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

// What tp-js.h gives the JavaScript layer alone.
declare module 'gi://Tp' {
    import Gio from 'gi://Gio';

    export namespace Tp {
        enum JsEvent {START, INTERRUPTED, PROGRESS, SUCCEEDED, FAILED, FORGOTTEN}

        function js_set_handler(handler: (event: JsEvent, id: number) => boolean): void;
        function js_submit(id: number, executor: Executor, task: Task | null,
            group: TaskGroup | null, cancellable: Gio.Cancellable | null, progress: boolean): void;
        function js_cancel(id: number): void;
        function js_finish(id: number): any;
        function js_new_function_task(id: number): Task;
        function js_report_progress(id: number, fraction: number, text: string | null): void;
        function js_return(id: number, isShared: boolean): void;
        function js_get_runner(id: number): number;
        function js_hold_collector(): void;
        function js_release_collector(): void;
    }
}

declare module 'gi://Lines' {
    import Gio from 'gi://Gio';
    import Tp from 'gi://Tp';

    const Lines: {CountTask: new (properties: {file: Gio.File}) => Tp.Task};
    export default Lines;
}
