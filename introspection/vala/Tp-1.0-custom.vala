// SPDX-License-Identifier: LGPL-2.1-or-later

// The generic types and methods, which a GIR cannot describe.

[CCode (cheader_filename = "tpool/tpool.h")]
namespace Tp {
    [CCode (cname = "TpValaFunc")]
    public delegate T WorkFunc<T> (GLib.Cancellable cancellable) throws GLib.Error;

    public class Executor : GLib.Object {
        [CCode (cname = "tp_vala_call", finish_name = "tp_vala_call_finish")]
        public async T call<T> (owned Tp.WorkFunc<T> func,
                                GLib.Cancellable? cancellable = null) throws GLib.Error;
    }

    [CCode (type_id = "tp_channel_get_type ()")]
    public class Channel<G> : GLib.Object {
        [CCode (cname = "tp_vala_channel_new", has_construct_function = false)]
        public Channel (uint capacity);

        public bool send (owned G item, GLib.TimeSpan timeout = -1,
                          GLib.Cancellable? cancellable = null) throws GLib.Error;
        public GLib.GenericArray<G>? receive (uint max_items = 0, GLib.TimeSpan timeout = -1,
                                              GLib.Cancellable? cancellable = null) throws GLib.Error;
        public async GLib.GenericArray<G>? receive_async (
            uint max_items = 0, GLib.Cancellable? cancellable = null) throws GLib.Error;
        public async bool feed_async (GLib.ListStore store,
                                      GLib.Cancellable? cancellable = null) throws GLib.Error;

        public void close ();
        public void close_with_error (GLib.Error reason);
        public void close_when_done (Tp.Future future);
        public void cancel ();

        public uint get_length ();
        public bool is_closed ();
        public uint capacity { get; }
    }
}
