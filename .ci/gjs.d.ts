// SPDX-License-Identifier: LGPL-2.1-or-later

// As much of GJS and of the typelibs as the checked JavaScript uses.

declare const imports: {
    gi: {Tp: typeof import('gi://Tp').default, GIRepository: any, versions: Record<string, string>},
};

declare function print(...values: unknown[]): void;
declare function printerr(...values: unknown[]): void;
declare function setTimeout(callback: () => unknown, delay?: number): unknown;
declare function logError(error: unknown): void;

interface ImportMeta {
    url: string;
}

declare module 'system' {
    const System: {programArgs: string[], version: number, exit(status: number): never, gc(): void};
    export default System;
}

declare module 'gi://GLib' {
    namespace GLib {
        const PRIORITY_DEFAULT: number, SOURCE_REMOVE: boolean;
        const FileTest: {IS_DIR: number};
        const IOCondition: {IN: number};
        const LogLevelFlags: {LEVEL_CRITICAL: number, LEVEL_WARNING: number};
        const SeekType: {SET: number};
        const UriFlags: {ENCODED: number};
        const Uri: {resolve_relative(base: string, reference: string, flags: number): string};
        const IOChannel: {unix_new(fd: number): object};
        const MainContext: {default(): {iteration(mayBlock: boolean): boolean}};

        enum ChecksumType {MD5, SHA1, SHA256}

        class Error {
            static new_literal(domain: number, code: number, message: string): Error;
            domain: number;
            code: number;
            message: string;
            matches(domain: object, code: number): boolean;
        }

        class Source {
            attach(context: null): number;
            set_can_recurse(canRecurse: boolean): void;
        }

        class Bytes {
            constructor(contents: Uint8Array | number[]);
            toArray(): Uint8Array;
        }

        class Variant {
            static new_from_bytes(type: VariantType, bytes: Bytes, isTrusted: boolean): Variant;
            get_child_value(index: number): Variant;
            get_string(): [string, number];
            get_data_as_bytes(): Bytes;
            get_type_string(): string;
        }

        class VariantType {
            constructor(type: string);
            static string_is_valid(type: string): boolean;
        }

        class MainLoop {
            constructor(context: null, isRunning: boolean);
            run(): void;
            quit(): void;
        }

        function canonicalize_filename(name: string, base: string | null): string;
        function close(fd: number): boolean;
        function file_test(path: string, test: number): boolean;
        function filename_from_uri(uri: string): [string, string | null];
        function idle_add(priority: number, func: () => boolean): number;
        function get_num_processors(): number;
        function io_create_watch(channel: object, condition: number): Source;
        function log_set_handler(domain: string, levels: number,
            handler: (domain: string, level: number, message: string) => void): number;
        function log_default_handler(domain: string, level: number, text: string, data: null): void;
        function path_get_dirname(path: string): string;
        function quark_from_string(text: string): number;
        function quark_to_string(quark: number): string;
    }
    export default GLib;
}

declare module 'gi://GObject' {
    namespace GObject {
        class Object {
            connect(signal: string, handler: (...args: any[]) => unknown): number;
            disconnect(handler: number): void;
            bind_property(name: string, target: object, targetName: string, flags: number): object;
        }

        const BindingFlags: {DEFAULT: number};

        function registerClass(description: object, type: object): void;
        function source_set_dummy_callback(source: object): void;
    }
    export default GObject;
}

declare module 'gi://Gio' {
    import GLib from 'gi://GLib';

    namespace Gio {
        const ApplicationFlags: {HANDLES_OPEN: number, NON_UNIQUE: number};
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
            static new_for_path(path: string): File;
            static new_for_uri(uri: string): File;
            get_child(name: string): File;
            get_parent(): File;
            get_uri(): string;
            read_async(priority: number, cancellable: Cancellable): Promise<object>;
            open_readwrite(cancellable: null): {
                seek(offset: number, type: number, cancellable: null): boolean,
                inputStream: {read_bytes(size: number, cancellable: null): GLib.Bytes},
                outputStream: {write_bytes(data: GLib.Bytes | Uint8Array, cancellable: null): number},
            };
        }

        class Resource {
            static load(path: string): Resource;
            static new_from_data(data: GLib.Bytes): Resource;
        }

        function _promisify(prototype: object, begin: string, finish?: string): void;
        function resources_register(resource: Resource): void;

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

        const SubprocessFlags: {NONE: number};

        class Subprocess {
            static 'new'(argv: string[], flags: number): Subprocess;
            wait_check_async(cancellable: Cancellable | null): Promise<boolean>;
        }

        class UnixFDList {
            append(fd: number): number;
            get(index: number): number;
            steal_fds(): number[];
        }
    }
    export default Gio;
}

// What tp-bindings.h gives the JavaScript layer alone.
declare module 'gi://Tp' {
    import Gio from 'gi://Gio';
    import GLib from 'gi://GLib';

    export namespace Tp {
        enum JsEvent {START, INTERRUPTED, PROGRESS, SUCCEEDED, FAILED, FORGOTTEN}

        function js_set_handler(handler: (event: JsEvent, id: number) => boolean): void;
        function js_submit(id: number, executor: Executor, task: Task | null,
            group: TaskGroup | null, cancellable: Gio.Cancellable | null, progress: boolean): void;
        function js_get_task(id: number): Task | null;
        function js_finish(id: number): any;
        function js_new_function_task(id: number): Task;
        function js_watch_interruption(id: number): void;
        function js_report_progress(id: number, fraction: number, text: string | null): void;
        function js_return(id: number, isShared: boolean): void;
        function js_lend_place(lender: number, id: number): void;
        function js_get_runner(id: number): number;
        function js_new_script_task(uri: string, name: string, text: string,
            items: Channel | null, permits: Channel | null): ScriptTask;
        function js_add_script_data(task: ScriptTask, piece: GLib.Bytes | Uint8Array): void;
        function js_get_reply_piece(reply: GLib.Variant, at: number, n: number): GLib.Bytes | null;
        function js_hold_collector(): void;
    }
}

declare module 'gi://Lines' {
    import Gio from 'gi://Gio';
    import Tp from 'gi://Tp';

    const Lines: {CountTask: new (properties: {file: Gio.File}) => Tp.Task};
    export default Lines;
}

// The toolkit of examples/parallel-js is not what is being checked.
declare module 'gi://GdkPixbuf';
declare module 'gi://Graphene';
declare module 'resource:*';

declare module 'gi://Gdk?version=4.0' {
    namespace Gdk {
        const MemoryFormat: {R8G8B8A8: number};

        class MemoryTexture {
            static 'new'(...args: unknown[]): MemoryTexture;
            get_height(): number;
        }
    }
    export default Gdk;
}

declare module 'gi://Gtk?version=4.0' {
    import GObject from 'gi://GObject';

    namespace Gtk {
        class Unchecked extends GObject.Object {
            constructor(properties?: object);
            [member: string]: any;
        }

        class Application extends Unchecked {}
        class ApplicationWindow extends Unchecked {}
        class Snapshot extends Unchecked {}
        class Widget extends Unchecked {}
    }
    export default Gtk;
}
