#include "backend/order.h"

#include "supervisor/supervisor.h"

/* Field by field and so without padding, since a pool compares orders by their bytes. */
static void describe_account(struct wire *wire, struct account *account)
{
        wire_value(wire, &account->route);
        wire_value(wire, &account->uid);
        wire_value(wire, &account->inner_uid);
        wire_value(wire, &account->gid);
        wire_value(wire, &account->inner_gid);
        wire_value(wire, &account->maps_grants);
        wire_value(wire, &account->keeps_groups);
        wire_value(wire, &account->is_host_root);
}

static void describe_layers(struct wire *wire, layer_list *layers)
{
        wire_list(wire, layers);
        list_each (layer, layers) {
                wire_string(wire, &layer->lower);
                wire_string(wire, &layer->folder);
                wire_list(wire, &layer->veil);
                list_each (entry, &layer->veil) {
                        wire_string(wire, &entry->path);
                        wire_string(wire, &entry->content);
                }
        }
}

static void describe_landlock_order(struct wire *wire, struct landlock_order *order)
{
        wire_value(wire, &order->version);
        wire_value(wire, &order->guards_root);
        wire_list(wire, &order->rules);
        list_each (rule, &order->rules) {
                wire_value(wire, &rule->kind);
                wire_value(wire, &rule->writable);
                wire_value(wire, &rule->directory);
                wire_value(wire, &rule->granted);
                wire_value(wire, &rule->mark);
                wire_string(wire, &rule->source);
                wire_string(wire, &rule->target);
                wire_string(wire, &rule->covered);
        }
}

void describe_order(struct wire *wire, void *object)
{
        struct order *order = object;

        describe_supervisor_order(wire, &order->supervisor);
        describe_account(wire, &order->account);
        wire_value(wire, &order->is_template);
        wire_strings(wire, &order->engine.command);
        wire_strings(wire, &order->engine.environment);
        wire_strings(wire, &order->engine.run_options);
        wire_string(wire, &order->image.root);
        wire_string(wire, &order->image.digest);
        wire_value(wire, &order->image.writable);
        wire_value(wire, &order->image.is_committed);
        describe_layers(wire, &order->layers);
        wire_list(wire, &order->mounts);
        list_each (mount, &order->mounts) {
                wire_value(wire, &mount->kind);
                wire_value(wire, &mount->writable);
                wire_value(wire, &mount->directory);
                wire_value(wire, &mount->granted);
                wire_value(wire, &mount->create);
                wire_value(wire, &mount->stands_in);
                wire_value(wire, &mount->mark);
                wire_string(wire, &mount->source);
                wire_string(wire, &mount->target);
                wire_string(wire, &mount->covered);
                wire_value(wire, &mount->staged.layer);
                wire_string(wire, &mount->staged.path);
        }
        describe_landlock_order(wire, &order->landlock);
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

void supervise_view(struct order *order)
{
        order->supervisor.view = order->mounts;
        order->supervisor.private_in_memory = !order->private_on_disk;
        supervise(&order->supervisor);
        supervisor_exit(&order->supervisor);
}
