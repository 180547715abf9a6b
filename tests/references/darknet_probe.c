/* Runs one image through Debian's libdarknet and saves what its head saw.
 *
 * darknet_probe CFG WEIGHTS INPUT OUT              OUT: the tensor that enters the last layer
 * darknet_probe CFG WEIGHTS INPUT OUT TRUTH SEEN   trains once; OUT: that tensor, then the head's delta
 *
 * Without TRUTH, OUT.boxes has a row for each slot: x, y, width and height as fractions, then the scores.
 * All files but the cfg and weights are bare float32.
 */
#include "darknet.h"

static float *read_floats(const char *path, size_t count) {
    float *values = calloc(count, sizeof(float));
    FILE *file = fopen(path, "rb");
    if (!file) exit(1);
    if (fread(values, sizeof(float), count, file) > count) exit(1);
    fclose(file);
    return values;
}

int main(int argc, char **argv) {
    network *net = load_network(argv[1], argv[2], 0);
    layer head = net->layers[net->n - 1], feeder = net->layers[net->n - 2];
    float *input = read_floats(argv[3], net->inputs);
    if (argc > 5) {
        net->input = input;
        net->truth = read_floats(argv[5], head.truths);
        *net->seen = atol(argv[6]);
        train_network_datum(net);
    } else {
        network_predict(net, input);
        int count = 0;
        char path[4096];
        snprintf(path, sizeof path, "%s.boxes", argv[4]);
        detection *found = get_network_boxes(net, net->w, net->h, 0, 0, 0, 1, &count);
        FILE *boxes = fopen(path, "wb");
        for (int i = 0; i < count; i++) {
            fwrite(&found[i].bbox, sizeof(box), 1, boxes);
            fwrite(found[i].prob, sizeof(float), head.classes, boxes);
        }
        fclose(boxes);
    }
    FILE *out = fopen(argv[4], "wb");
    fwrite(feeder.output, sizeof(float), feeder.outputs, out);
    if (argc > 5) fwrite(head.delta, sizeof(float), head.outputs, out);
    return fclose(out);
}
