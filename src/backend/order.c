#include "backend/order.h"

#include "supervisor/supervisor.h"

void describe_order(struct wire *wire, void *object)
{
        struct order *order = object;

        describe_supervisor_order(wire, &order->supervisor);
        wire_value(wire, &order->account);
        wire_strings(wire, &order->engine.command);
        wire_strings(wire, &order->engine.environment);
        wire_strings(wire, &order->engine.run_options);
        wire_string(wire, &order->image.root);
        wire_string(wire, &order->image.digest);
        wire_list(wire, &order->mounts);
        list_each (mount, &order->mounts) {
                wire_raw(wire, mount, offsetof(struct mount, source));
                wire_string(wire, &mount->source);
                wire_string(wire, &mount->target);
                wire_string(wire, &mount->covered);
        }
        wire_string(wire, &order->private_on_disk);

        wire_descriptor(wire, &order->terminal);
        wire_value(wire, &order->terminal_before);
        wire_value(wire, &order->terminal_raw);
}

void describe_order_descriptors(struct wire *wire, void *object)
{
        struct order *order = object;

        describe_supervisor_descriptors(wire, &order->supervisor);
        wire_descriptor(wire, &order->terminal);
}

int leave_keeper(struct order *order, cloche_error *error)
{
        TRY(detach_from_caller(error));
        return keep_descriptors(describe_supervisor_descriptors, &order->supervisor, error);
}
