"""The protobuf messages of a `.mindir` file, with the fields that inference needs."""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from mstensor._base.errors import InvalidValueError

# Each field is `name:number:type`, with brackets for a repeated one. Text is read as bytes, as it may be damaged.
_MESSAGES = {
    "Model": "ir_version:1:bytes producer_name:2:bytes producer_version:3:bytes model_version:5:bytes graph:7:Graph "
    "functions:8:[Graph] little_endian:10:bool primitives:12:[Primitive] mind_ir_version:13:int64 user_info:14:[Entry]",
    "Entry": "key:1:bytes value:2:bytes",
    "Graph": "node:1:[Node] name:2:bytes parameter:3:[Tensor] input:5:[ValueInfo] output:6:[ValueInfo] "
    "attribute:8:[Attribute]",
    "Node": "input:1:[bytes] output:2:[bytes] name:3:bytes op_type:4:bytes attribute:5:[Attribute] domain:7:bytes",
    "Primitive": "name:1:bytes op_type:2:bytes attribute:3:[Attribute]",
    "ValueInfo": "name:1:bytes tensor:2:[Tensor] denotation:4:bytes attr_info:5:Attribute",
    "Tensor": "dims:1:[int64] data_type:2:int32 name:7:bytes raw_data:9:bytes external_data:12:External "
    "compression_type:16:int32 quant_params:17:[Quantization]",
    "External": "location:1:bytes offset:2:int64 length:3:int64",
    "Quantization": "quant_algo_name:1:bytes attribute:2:[Attribute]",
    "Attribute": "name:1:bytes f:2:float i:3:int64 d:4:double s:5:bytes t:6:Tensor floats:8:[float] doubles:9:[double] "
    "ints:10:[int64] strings:11:[bytes] tensors:12:[Tensor] ref_attr_name:15:bytes type:16:int32 values:17:[Attribute]",
}


@functools.cache
def model_class() -> Any:
    field_proto = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="mindir.proto")
    for owner, fields in _MESSAGES.items():
        described = file.message_type.add(name=owner)
        for name, number, kind in (each.split(":") for each in fields.split()):
            item = kind.strip("[]")
            label = field_proto.LABEL_OPTIONAL if item == kind else field_proto.LABEL_REPEATED
            field = described.field.add(name=name, number=int(number), label=label)
            if item in _MESSAGES:
                field.type, field.type_name = field_proto.TYPE_MESSAGE, f".{item}"
            else:
                field.type = field_proto.Type.Value(f"TYPE_{item.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


def parse(data: bytes | memoryview) -> Any:
    try:
        return model_class().FromString(data)
    except message.DecodeError as error:
        raise InvalidValueError(f"expected a whole .mindir file, got a truncated or damaged one: {error}") from None
