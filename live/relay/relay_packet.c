#include "live/relay/relay_packet.h"

void relay_packet_append(struct relay_packet *packet, const uint8_t *bytes, size_t length)
{
	if (!length)
		return;
	if (packet->buffer) {
		g_byte_array_remove_range(packet->buffer, 0,
					  (guint) (packet->bytes - packet->buffer->data));
		g_byte_array_set_size(packet->buffer, (guint) packet->length);
	} else {
		packet->buffer = g_byte_array_new();
	}
	packet->bytes = g_byte_array_append(packet->buffer, bytes, (guint) length)->data;
	packet->length += length;
}

void relay_packet_take(struct relay_packet *packet, const struct viewer_reply *reply)
{
	if (packet->buffer || !reply->buffer) {
		relay_packet_append(packet, reply->data, reply->count);
		return;
	}
	packet->buffer = g_byte_array_ref(reply->buffer);
	packet->bytes = reply->data;
	packet->length = reply->count;
}

void relay_packet_skip(struct relay_packet *packet, size_t length)
{
	if (!length)
		return;
	packet->start += length;
	packet->bytes += length;
	packet->length -= length;
}

void relay_packet_free(void *packet)
{
	g_clear_pointer(&((struct relay_packet *) packet)->buffer, g_byte_array_unref);
	g_free(packet);
}
