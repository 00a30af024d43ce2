#include "backend/order.h"

void order_describe(struct wire *wire, void *object)
{
        struct order *order = object;

        job_describe(wire, &order->job);
        wire_value(wire, &order->backend);
        wire_strings(wire, &order->engine.command);
        wire_strings(wire, &order->engine.environment);
        wire_strings(wire, &order->engine.run_options);
        wire_string(wire, &order->image.root);
        wire_string(wire, &order->image.digest);
        wire_value(wire, &order->program_word);
        wire_list(wire, &order->mounts);
        list_each (mount, &order->mounts) {
                wire_raw(wire, mount, offsetof(struct mount, source));
                wire_string(wire, &mount->source);
                wire_string(wire, &mount->target);
                wire_string(wire, &mount->covered);
        }
        wire_string(wire, &order->private_on_disk);
        wire_value(wire, &order->user);

        wire_value(wire, &order->restores_terminal);
        wire_value(wire, &order->terminal_before);
        wire_value(wire, &order->terminal_raw);
}
